title: Closing a stream again after its sink failed to close
issue: https://github.com/luben/zstd-jni/issues/119
crashed_with: ["maven:com.github.luben:zstd-jni:1.4.4-9"]
tags: [guard]
timeout: 10s
steps:
  - java: |
      import com.github.luben.zstd.ZstdOutputStream;
      import java.io.*;
      var sink = new ByteArrayOutputStream() {
          @Override public void close() throws IOException { throw new IOException("the sink cannot be closed"); }
      };
      var stream = new ZstdOutputStream(sink);
      stream.write(new byte[100]);
      try { stream.close(); } catch (IOException refused) { }
      try { stream.close(); } catch (IOException refused) { }
