package crashharness;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.ref.WeakReference;
import java.nio.charset.StandardCharsets;

/**
 * Applies `stress: gc`, by collecting garbage in a loop. The JVM's own threads then run finalizers and cleaners, while
 * the steps may still be inside a native call. This file must compile on Java 8.
 */
final class Collector extends Thread {
    private static final boolean IS_WANTED = Boolean.getBoolean("crashharness.collect");
    private static final long MILLISECONDS_FOR_FINALIZERS = 5;

    static void startIfWanted() throws IOException {
        if (IS_WANTED) {
            confirm();
            new Collector().start();
        }
    }

    /** Collects what a step or a test has left, so that a crash in a finalizer is put down to that step or test. */
    static void collectIfWanted() {
        if (IS_WANTED) {
            System.gc();
            try {
                sleep(MILLISECONDS_FOR_FINALIZERS);
            } catch (InterruptedException meantForTheProgram) {
                currentThread().interrupt();
            }
        }
    }

    /** Options such as -XX:+DisableExplicitGC make the JVM ignore the request, and so only its effect is evidence. */
    private static void confirm() throws IOException {
        WeakReference<Object> garbage = new WeakReference<>(new Object());
        System.gc();
        if (garbage.get() == null) {
            try (OutputStream notes = new FileOutputStream(System.getenv("CRASH_HARNESS_STRESSED"), true)) {
                notes.write("java\n".getBytes(StandardCharsets.US_ASCII));
            }
        }
    }

    /** The collector joins the JVM's own group, so that the program does not count it among its threads. */
    private Collector() {
        super(currentThread().getThreadGroup().getParent(), "crash-harness-collector");
        setDaemon(true);
    }

    /** A collection stops the program, so each is followed by a pause as long, which leaves the program half the time. */
    @Override
    public void run() {
        while (true) {
            long began = System.nanoTime();
            System.gc();
            try {
                sleep(1 + (System.nanoTime() - began) / 1_000_000);
            } catch (InterruptedException meantForTheProgramsThreads) {
                continue;
            }
        }
    }
}
