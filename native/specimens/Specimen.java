/** Specimen: {@code java Specimen JNI_LIBRARY LIBRARY FUNCTION} calls a native function through JNI. */
public class Specimen {
    private static native void call(String library, String function);

    public static void main(String[] arguments) {
        // A JVM finds null references by catching SIGSEGV. These faults must not pass for a crash.
        for (int round = 0; round < 100; round++) {
            try {
                (round < 0 ? "" : (String) null).length();
            } catch (NullPointerException expected) {
                continue;
            }
        }
        System.load(arguments[0]);
        call(arguments[1], arguments[2]);
    }
}
