package crashharness;

import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** A method as its class file has it, with its place in the call graph. */
final class MethodBody {
    final ClassFile owner;
    final int modifiers;
    final String name;
    final String descriptor;
    final List<Variable> parameters = new ArrayList<>();
    final Map<Integer, Variable> parameterInSlot = new HashMap<>();
    byte[] code = {};

    // These are in the order of the code, and include the initialisers of the classes whose static fields it uses.
    final Set<MethodBody> callees = new LinkedHashSet<>();
    final List<MethodBody> overriders = new ArrayList<>();
    final Set<String> comparedTexts = new LinkedHashSet<>(); // The code compares some string with each of these.
    boolean callsSystemLoad;
    boolean reachesNativeCode;

    MethodBody(ClassFile owner, int modifiers, String name, String descriptor) {
        this.owner = owner;
        this.modifiers = modifiers;
        this.name = name;
        this.descriptor = descriptor;
        int slot = Modifier.isStatic(modifiers) ? 0 : 1;
        for (char kind : parameterKinds(descriptor).toCharArray()) {
            Variable parameter = new Variable();
            parameter.isLong = kind == 'J';
            parameters.add(parameter);
            parameterInSlot.put(slot, parameter);
            slot += kind == 'J' || kind == 'D' ? 2 : 1;
        }
    }

    /** Returns the first letter of each parameter's descriptor. */
    static String parameterKinds(String descriptor) {
        StringBuilder kinds = new StringBuilder();
        for (int at = 1; descriptor.charAt(at) != ')'; at++) {
            kinds.append(descriptor.charAt(at));
            while (descriptor.charAt(at) == '[') {
                at++;
            }
            if (descriptor.charAt(at) == 'L') {
                at = descriptor.indexOf(';', at);
            }
        }
        return kinds.toString();
    }
}
