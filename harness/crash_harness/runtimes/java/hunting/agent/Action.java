package crashharness;

/** A call that a callback, a loop or a thread makes. A scenario that needs one declares the same interface. */
public interface Action {
    void run() throws Throwable;
}
