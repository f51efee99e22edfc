package crashharness;

import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Finds classes and their members by name, and initialises none. Parameter types have commas between them. */
final class Members {
    private static final Map<String, Class<?>> TYPES = new ConcurrentHashMap<>();
    private static final Map<String, Method> METHODS = new ConcurrentHashMap<>();

    static {
        Class<?>[] primitives = {
            boolean.class, byte.class, char.class, short.class, int.class, long.class, float.class, double.class
        };
        for (Class<?> each : primitives) {
            TYPES.put(each.getName(), each);
        }
    }

    private Members() {}

    static Class<?> type(String name) throws ClassNotFoundException {
        Class<?> type = TYPES.get(name);
        if (type == null) {
            type = name.endsWith("[]")
                    ? Array.newInstance(type(name.substring(0, name.length() - 2)), 0).getClass()
                    : Class.forName(name, false, ClassLoader.getSystemClassLoader());
            TYPES.put(name, type);
        }
        return type;
    }

    static Constructor<?> constructor(String owner, String parameters) throws ReflectiveOperationException {
        return type(owner).getConstructor(types(parameters));
    }

    static Method method(String owner, String name, String parameters) throws ReflectiveOperationException {
        String key = String.join(" ", owner, name, parameters);
        Method method = METHODS.get(key);
        if (method == null) {
            method = type(owner).getDeclaredMethod(name, types(parameters));
            if (method.getDeclaringClass().getClassLoader() == ClassLoader.getSystemClassLoader()) {
                method.setAccessible(true); // A public class may inherit the method from one that is not public.
            }
            METHODS.put(key, method);
        }
        return method;
    }

    private static Class<?>[] types(String names) throws ClassNotFoundException {
        String[] each = names.isEmpty() ? new String[0] : names.split(",");
        Class<?>[] types = new Class<?>[each.length];
        for (int index = 0; index < types.length; index++) {
            types[index] = type(each[index]);
        }
        return types;
    }
}
