package crashharness;

/** Tells the harness that a call is still loading classes or a library, so that it is not given up as slow. */
final class Heartbeat extends Thread {
    private static final int PAUSE_MILLISECONDS = 80;
    private static final int MOST_BEATS_OF_A_CALL = 1500; // An initialiser can hang too.

    private final Journal journal;
    private final Thread caller = Thread.currentThread();
    private volatile Step step;
    private volatile boolean hasLoadedALibrary;

    Heartbeat(Journal journal) {
        super("crash-harness");
        this.journal = journal;
        setDaemon(true);
    }

    void begin(Step next) {
        step = next;
    }

    void end(boolean hasReturned) {
        hasLoadedALibrary |= hasReturned && step.loadsALibrary;
        step = null;
    }

    @Override
    public void run() {
        Step earlier = null;
        int beats = 0;
        while (true) {
            try {
                Thread.sleep(PAUSE_MILLISECONDS);
            } catch (InterruptedException byThePackage) {
                continue;
            }
            Step current = step;
            beats = current == earlier ? beats + 1 : 0;
            earlier = current;
            if (current != null && beats > 0 && beats < MOST_BEATS_OF_A_CALL && isLoading(current)) {
                journal.write("");
            }
        }
    }

    private boolean isLoading(Step current) {
        if (caller.getState() != State.RUNNABLE) {
            return false; // The call sleeps or waits, perhaps for ever.
        }
        if (current.loadsALibrary && !hasLoadedALibrary) {
            return true;
        }
        for (StackTraceElement frame : caller.getStackTrace()) {
            if (frame.getMethodName().equals("<clinit>") || frame.getClassName().equals("java.lang.ClassLoader")) {
                return true;
            }
        }
        return false;
    }
}
