package crashharness;

import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.Set;

/** Writes the lines that runtimes/hunting/hunter.py describes. Each is one write, so that it outlives a crash. */
final class Journal {
    private static final int LONGEST_MESSAGE = 200;

    private final FileOutputStream file;
    private final Set<Class<?>> described = new HashSet<>();

    Journal(String path) throws IOException {
        file = new FileOutputStream(path, true);
    }

    /** `declared` is the name to report where the value's class does not tell, as for a primitive or a list. */
    void returned(Object value, String declared) {
        if (value == null || !declared.isEmpty()) {
            write("=".concat(value == null ? "null" : declared));
            return;
        }
        Class<?> type = value.getClass();
        if ((type.isSynthetic() || Proxy.isProxyClass(type)) && type.getInterfaces().length > 0) {
            type = type.getInterfaces()[0]; // The name of a lambda or a proxy differs from one JVM to the next.
        }
        if (!type.isArray() && described.add(type)) {
            StringBuilder line = new StringBuilder("?").append(type.getName());
            for (Class<?> each : Supertypes.of(type)) {
                line.append(' ').append(each.getName());
            }
            write(line.toString());
        }
        write("=".concat(type.getTypeName()));
    }

    /** The scenario's writer tells by the word Error that `catch (Exception)` would not do. */
    void raised(Throwable error) {
        String name = error.getClass().getName();
        StringBuilder line = new StringBuilder("!").append(name, name.lastIndexOf('.') + 1, name.length());
        line.append(error instanceof Exception || name.endsWith("Error") ? ": " : " Error: ");
        String message = messageOf(error);
        line.append(message, 0, Math.min(message.length(), LONGEST_MESSAGE));
        write(line.toString().replace('\n', ' '));
    }

    void write(String line) {
        try {
            file.write(line.concat("\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException harnessHasGone) {
            Runtime.getRuntime().halt(1);
        }
    }

    private static String messageOf(Throwable error) {
        try {
            return String.valueOf(error.getMessage());
        } catch (RuntimeException another) {
            return "";
        }
    }
}
