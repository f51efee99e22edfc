package books;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;

/**
 * A specimen JNI binding for `hunt`, with bugs planted on purpose. ledger_jni.c labels each, and has none when built
 * with SOUND. Users must call loadLibrary first.
 */
public final class Ledger extends Book<String> implements AutoCloseable {
    public enum Rounding { UP, DOWN }

    public interface Auditor {
        void inspect(int amount);
    }

    public static final class Page {
        public static final int LINES = 3;

        public int lines(Page... others) {
            return LINES;
        }
    }

    private static boolean isLoaded;
    private long cells = create();

    public static synchronized void loadLibrary() throws IOException {
        if (!isLoaded) {
            Path file = Files.createTempDirectory("ledger").resolve("libledger.so");
            try (InputStream library = Ledger.class.getResourceAsStream("/libledger.so")) {
                Files.copy(library, file);
            }
            System.load(file.toString());
            isLoaded = true;
        }
    }

    public Ledger() {}

    /** This is meant to be unsafe, although only the code shows that `id` is an address. */
    public Ledger(long id) {
        cells = id;
    }

    public static native int peek(long where);

    public synchronized void add(int amount) {
        assert cells != 0;
        add(cells, amount);
    }

    public int count(String text) {
        return measure(text);
    }

    public int count(byte[] bytes) {
        return 0;
    }

    public int count(Object anything) {
        return 0;
    }

    public <T extends Page> int count(List<T> pages, Rounding rounding) {
        return 0;
    }

    public void audit(Auditor auditor) {
        auditor.inspect(1);
    }

    /** Only an example knows the word. */
    public int unlock(String word) {
        return word != null && word.hashCode() == "open sesame".hashCode() ? unlocked() : 0;
    }

    public Iterator<Page> pages() {
        return new Iterator<Page>() {
            @Override
            public boolean hasNext() {
                return true;
            }

            @Override
            public Page next() {
                return new Page();
            }
        };
    }

    @Override
    public synchronized void close() {
        destroy(cells);
        cells = 0;
    }

    private static native long create();

    private static native void destroy(long cells);

    private static native void add(long cells, int amount);

    private static native int measure(String text);

    private static native int unlocked();
}

class Book<T> {
    public T title() {
        return null;
    }
}
