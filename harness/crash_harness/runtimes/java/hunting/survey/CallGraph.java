package crashharness;

import java.io.DataInputStream;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** The calls that a package's methods make, followed into its dependencies but not into the JDK. */
final class CallGraph {
    /** What a method does first. */
    enum Start { NOTHING_NATIVE, LOADS_A_LIBRARY, CALLS_NATIVE_CODE }

    final Variable rawMemory = new Variable(); // This stands for the addresses that sun.misc.Unsafe is given.

    private final List<ZipFile> jars;
    private final Map<String, ClassFile> classes = new HashMap<>();
    private final Map<String, Variable> longFields = new HashMap<>();
    private final Set<MethodBody> methods = new LinkedHashSet<>();
    private final Map<MethodBody, Start> starts = new HashMap<>();

    CallGraph(List<ZipFile> jars, Collection<String> ownClasses) {
        this.jars = jars;
        Deque<MethodBody> unread = new ArrayDeque<>();
        for (String name : ownClasses) {
            ClassFile file = classFile(name.replace('.', '/'));
            if (file != null) {
                unread.addAll(file.methods.values());
                linkOverriders(file);
            }
        }
        while (!unread.isEmpty()) {
            MethodBody method = unread.pop();
            if (methods.add(method)) {
                new CodeReader(this, method).read();
                unread.addAll(method.callees);
            }
        }
        markWhatReachesNativeCode();
        markAddresses();
    }

    /** Returns null for a class of the JDK, and for one that is missing or cannot be read. */
    ClassFile classFile(String name) {
        if (!classes.containsKey(name)) {
            classes.put(name, read(name));
        }
        return classes.get(name);
    }

    /** Returns the method that the class declares or inherits, or null. */
    MethodBody method(String owner, String nameAndDescriptor) {
        ClassFile file = classFile(owner);
        MethodBody method = file == null ? null : file.methods.get(nameAndDescriptor);
        for (int index = 0; file != null && method == null && index < file.parents.size(); index++) {
            method = method(file.parents.get(index), nameAndDescriptor);
        }
        return method;
    }

    Variable longField(ClassFile.Reference field) {
        ClassFile file = classFile(field.owner);
        while (file != null && !file.fields.containsKey(field.name)) {
            file = classFile(file.parents.get(0));
        }
        Variable variable = longFields.computeIfAbsent(
                (file == null ? field.owner : file.name) + "." + field.name, key -> new Variable());
        variable.name = field.name;
        variable.isLong = true;
        return variable;
    }

    /** Follows the initialisers of the method's class and then its calls, in order, as if no branch were taken. */
    Start startOf(MethodBody method) {
        if (starts.putIfAbsent(method, Start.NOTHING_NATIVE) != null) {
            return starts.get(method);
        }
        List<MethodBody> steps = new ArrayList<>();
        for (ClassFile file = method.owner; file != null; file = classFile(file.parents.get(0))) {
            if (file.methods.containsKey("<clinit>()V")) {
                steps.add(0, file.methods.get("<clinit>()V"));
            }
        }
        steps.addAll(method.callees);
        Start start = method.callsSystemLoad ? Start.LOADS_A_LIBRARY : Start.NOTHING_NATIVE;
        for (int index = 0; start == Start.NOTHING_NATIVE && index < steps.size(); index++) {
            start = startOf(steps.get(index));
        }
        boolean isNativeItself = start == Start.NOTHING_NATIVE && Modifier.isNative(method.modifiers);
        starts.put(method, isNativeItself ? Start.CALLS_NATIVE_CODE : start);
        return starts.get(method);
    }

    private ClassFile read(String name) {
        for (ZipFile jar : jars) {
            ZipEntry entry = jar.getEntry(name + ".class");
            if (entry != null) {
                try (DataInputStream stream = new DataInputStream(jar.getInputStream(entry))) {
                    byte[] content = new byte[(int) entry.getSize()];
                    stream.readFully(content);
                    return new ClassFile(content);
                } catch (IOException | RuntimeException malformed) {
                    return null; // The JVM cannot link this class either, and the survey lists it for that.
                }
            }
        }
        return null;
    }

    private void linkOverriders(ClassFile file) {
        for (MethodBody method : file.methods.values()) {
            if (method.name.startsWith("lambda$")) {
                for (MethodBody maker : file.methods.values()) {
                    if (method.name.startsWith(maker.name + "$", "lambda$".length())) {
                        maker.overriders.add(method); // A lambda, like an overrider, may or may not run.
                    }
                }
            } else if (!Modifier.isStatic(method.modifiers) && !method.name.equals("<init>")) {
                file.parents.forEach(parent -> linkOverrider(method, method(parent, method.name + method.descriptor)));
            }
        }
    }

    private static void linkOverrider(MethodBody method, MethodBody overridden) {
        if (overridden == null) {
            return;
        }
        overridden.overriders.add(method);
        for (int index = 0; index < method.parameters.size(); index++) {
            Variable inherited = overridden.parameters.get(index);
            method.parameters.get(index).sources.add(inherited);
            if (inherited.name.isEmpty()) {
                inherited.name = method.parameters.get(index).name; // An abstract method has no local variables.
            }
        }
    }

    private void markWhatReachesNativeCode() {
        Map<MethodBody, List<MethodBody>> callers = new HashMap<>();
        Deque<MethodBody> reaching = new ArrayDeque<>();
        for (MethodBody method : methods) {
            List<MethodBody> callees = new ArrayList<>(method.callees);
            callees.addAll(method.overriders);
            callees.forEach(callee -> callers.computeIfAbsent(callee, key -> new ArrayList<>()).add(method));
            if (Modifier.isNative(method.modifiers)) {
                reaching.add(method);
            }
        }
        while (!reaching.isEmpty()) {
            MethodBody method = reaching.pop();
            if (!method.reachesNativeCode && !method.name.equals("<clinit>")) {
                method.reachesNativeCode = true;
                reaching.addAll(callers.getOrDefault(method, new ArrayList<>()));
            }
        }
    }

    /** A native method seldom has names for its parameters. By custom, a `long` in the first place is a handle. */
    private void markAddresses() {
        rawMemory.sources.forEach(Variable::markAsAddress);
        longFields.values().stream().filter(Variable::isNamedAsAnAddress).forEach(Variable::markAsAddress);
        for (MethodBody method : methods) {
            for (Variable parameter : method.parameters) {
                boolean isSuspect = Modifier.isNative(method.modifiers)
                        && (Modifier.isPublic(method.modifiers) || parameter == method.parameters.get(0));
                if (parameter.isLong && (isSuspect || parameter.isNamedAsAnAddress())) {
                    parameter.markAsAddress();
                }
            }
        }
    }
}
