title: A null dictionary for a compressing stream
issue: https://github.com/luben/zstd-jni/pull/356
crashed_with: ["maven:com.github.luben:zstd-jni:1.5.7-2"]
steps:
  - java: |
      import com.github.luben.zstd.*;
      var stream = new ZstdOutputStream(new java.io.ByteArrayOutputStream());
      stream.setDict((ZstdDictCompress) null);
