package lease;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;

/** A specimen JNI binding for `stress: gc`, whose cleaner can release the block while a native call still reads it. */
public final class Lease {
    private static final Cleaner CLEANER = Cleaner.create();

    private final long handle = allocate();

    public Lease() {
        long released = handle;
        CLEANER.register(this, () -> release(released));
    }

    /** This has the bug: once `handle` has been read, compiled code no longer keeps the lease alive. */
    public int read() {
        return readSlowly(handle);
    }

    /** This is the sound control. */
    public int readWithFence() {
        try {
            return readSlowly(handle);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    private static native long allocate();

    private static native void release(long handle);

    private static native int readSlowly(long handle);
}
