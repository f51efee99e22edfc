package crashharness;

import java.util.concurrent.atomic.AtomicInteger;

/** Makes one call many times, as a scenario's loop or race does. It stops early if the call is slow. */
final class Repeater extends Thread {
    private static final long MOST_NANOSECONDS = 120_000_000;

    private final Action action;
    private final AtomicInteger unready;

    private Repeater(Action action, AtomicInteger unready) {
        this.action = action;
        this.unready = unready;
    }

    /** Repeats the first action in this thread, and any second action in another. */
    static void runAtOnce(Object[] actions) throws InterruptedException {
        AtomicInteger unready = new AtomicInteger(actions.length);
        Thread other = actions.length > 1 ? new Repeater((Action) actions[1], unready) : null;
        if (other != null) {
            other.start();
        }
        new Repeater((Action) actions[0], unready).run();
        if (other != null) {
            other.join();
        }
    }

    @Override
    public void run() {
        unready.decrementAndGet();
        while (unready.get() > 0) {
            Thread.yield();
        }
        long start = System.nanoTime();
        for (int round = 0; round < Samples.ROUNDS && System.nanoTime() - start < MOST_NANOSECONDS; round++) {
            try {
                action.run();
            } catch (Throwable fair) {
                continue;
            }
        }
    }
}
