package crashharness;

import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;

/**
 * Runs a hunt's sequences by reflection. runtimes/hunting/hunter.py describes the protocol, and orders.py the orders.
 * The agent must compile on Java 8. Every crash costs a new JVM, so it uses no lambda, which is slow to set up.
 */
public final class Agent {
    private static int sequences;
    private static Sequence lastSequence; // This keeps the last objects alive until the JVM exits.

    private Agent() {}

    public static void main(String[] arguments) throws IOException {
        Journal journal = new Journal(arguments[1]);
        InputStream prompts = new FileInputStream("/dev/fd/".concat(arguments[2]));
        OutputStream replies = new FileOutputStream("/dev/fd/".concat(arguments[3]));
        String guard = System.getProperty("crashharness.guard");
        if (guard != null) {
            System.load(guard);
        }
        // The JDK tries out sockets as it loads its library for files and networks, which no call must be blamed for.
        InetAddress.getLoopbackAddress();
        Heartbeat heartbeat = new Heartbeat(journal);
        heartbeat.start();
        replies.write("ready ".concat(pid()).concat("\n").getBytes(StandardCharsets.US_ASCII));
        while (prompts.read() >= 0) {
            if (carryOut(arguments[0], journal, heartbeat)) {
                System.exit(0);
            }
            replies.write("done\n".getBytes(StandardCharsets.US_ASCII));
        }
        Runtime.getRuntime().halt(0);
    }

    /** A library may remember a path that an earlier sequence has opened, so each sequence has a name of its own. */
    static String unusedPath(String name) {
        return sequences == 0 ? name : name.concat(Integer.toString(sequences));
    }

    /** Returns whether the order says to exit. */
    private static boolean carryOut(String file, Journal journal, Heartbeat heartbeat) throws IOException {
        try (InputStream stream = new FileInputStream(file)) {
            BufferedReader order = new BufferedReader(new InputStreamReader(stream, StandardCharsets.UTF_8));
            boolean exits = Boolean.parseBoolean(order.readLine());
            for (String length = order.readLine(); length != null; length = order.readLine()) {
                lastSequence = new Sequence(Integer.parseInt(length), order);
                lastSequence.run(journal, heartbeat);
                if (!exits) {
                    lastSequence.closeTheRest();
                    empty(new File("."));
                }
                Driver.checkHeapIfGuarded();
                journal.write(".");
                sequences++;
            }
            return exits;
        }
    }

    private static void empty(File directory) {
        File[] files = directory.listFiles();
        for (int index = 0; files != null && index < files.length; index++) {
            if (!files[index].delete() && !Files.isSymbolicLink(files[index].toPath())) {
                empty(files[index]);
                files[index].delete();
            }
        }
    }

    private static String pid() throws IOException {
        File self = new File("/proc/self");
        if (self.exists()) {
            return self.getCanonicalFile().getName();
        }
        return ManagementFactory.getRuntimeMXBean().getName().split("@")[0];
    }
}
