package crashharness;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.concurrent.Phaser;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Runs the steps in several threads for `stress: threads`, as crash_harness/worker/threads does for Python. The steps'
 * variables are locals, so each thread has its own. Only what the main thread's first round throws is reported.
 */
public final class Crew {
    /** The `main` of the class that holds the steps. */
    public interface Steps {
        void run(String[] arguments) throws Throwable;
    }

    private static final int SIZE = 4;
    private static final int MOST_ROUNDS = 200;
    private static final long NANOSECONDS_OF_ROUNDS = 500_000_000L;
    private static final long LEAST_PATIENCE = 3_000_000_000L;
    private static final int IDLE_PARTS = 100;
    private static final String LEFT_WAITING =
            "under the stress threads, one thread finished this code while others stayed blocked in it, perhaps on a"
                    + " lock that the code never gives back; release that in the same step, or leave it out with"
                    + " `except`";

    private static final Thread[] THREADS = new Thread[SIZE];
    private static Phaser together;
    private static volatile boolean hasMainEnded;
    private static volatile long stepBegan;

    /** Only a single step is repeated, because the harness could not tell in which step a later round crashed. */
    public static void run(Class<?> holder, Steps steps, boolean isOneStep) throws Throwable {
        THREADS[0] = Thread.currentThread();
        if (hasSharedState(holder)) {
            steps.run(new String[0]);
            return;
        }
        long began = System.nanoTime();
        Throwable error = round(steps);
        for (int count = 1; isOneStep && count < MOST_ROUNDS; count++) {
            if (System.nanoTime() - began < NANOSECONDS_OF_ROUNDS) {
                round(steps);
            }
        }
        if (error != null) {
            throw error;
        }
    }

    /** Ends a step once every thread has ended it, and begins the next in all of them at once. */
    public static void next() {
        if (together == null) {
            Driver.next();
            return;
        }
        awaitTheRest(together.arrive());
        if (Thread.currentThread() == THREADS[0]) {
            Driver.next();
        } else if (hasMainEnded) {
            throw new IllegalStateException("the main thread has left the later steps out");
        }
        together.arriveAndAwaitAdvance();
        stepBegan = System.nanoTime();
    }

    /** A static field may hold native memory, which every thread would then free. */
    private static boolean hasSharedState(Class<?> holder) {
        for (Field field : holder.getDeclaredFields()) {
            Class<?> type = field.getType();
            boolean isPlain = type == String.class || (type.isPrimitive() && type != long.class);
            boolean isGiven = field.getName().equals("libraries");
            if (Modifier.isStatic(field.getModifiers()) && !isPlain && !isGiven) {
                return true;
            }
        }
        return false;
    }

    private static Throwable round(Steps steps) throws InterruptedException {
        together = new Phaser(SIZE);
        hasMainEnded = false;
        for (int seat = 1; seat < SIZE; seat++) {
            THREADS[seat] = new Thread(() -> takePart(steps), "crash-harness-" + seat);
            THREADS[seat].start();
        }
        Throwable error = takePart(steps);
        for (int seat = 1; seat < SIZE; seat++) {
            THREADS[seat].join();
        }
        return error;
    }

    private static Throwable takePart(Steps steps) {
        together.arriveAndAwaitAdvance();
        stepBegan = System.nanoTime();
        Throwable thrown = null;
        try {
            steps.run(new String[0]);
        } catch (Throwable error) {
            thrown = error;
        }
        if (Thread.currentThread() == THREADS[0]) {
            hasMainEnded = true;
        }
        awaitTheRest(together.arriveAndDeregister());
        return thrown;
    }

    /** Gives the run up as an error if the rest are idle for long, since this thread may hold what they wait for. */
    private static void awaitTheRest(int phase) {
        long patience = Math.max(LEAST_PATIENCE, SIZE * (System.nanoTime() - stepBegan));
        long used = -1;
        while (true) {
            try {
                together.awaitAdvanceInterruptibly(phase, patience, TimeUnit.NANOSECONDS);
                return;
            } catch (InterruptedException leftByTheStep) {
                continue;
            } catch (TimeoutException stillAtWork) {
                long before = used;
                used = cpuTime();
                if (before >= 0 && used - before < patience / IDLE_PARTS) {
                    Driver.stop("error", LEFT_WAITING);
                }
            }
        }
    }

    private static long cpuTime() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long sum = 0;
        for (Thread thread : THREADS) {
            sum += Math.max(0, threads.getThreadCpuTime(thread.getId()));
        }
        return sum;
    }
}
