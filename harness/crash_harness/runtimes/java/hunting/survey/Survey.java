package crashharness;

import java.io.File;
import java.io.IOException;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.GenericArrayType;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.lang.reflect.WildcardType;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Describes the classes of some jars, as descriptions.py reads them. It initialises no class, so none of the package's
 * code runs. The arguments are the file to write, the package's own jars, and other classes to describe.
 */
public final class Survey {
    private final Set<String> ownNames = new TreeSet<>();
    private final Set<Class<?>> mentioned = new LinkedHashSet<>();
    private final CallGraph graph;

    public static void main(String[] arguments) throws Exception {
        Json survey = new Survey(arguments[1]).describeAll(Arrays.asList(arguments).subList(2, arguments.length));
        Files.write(Paths.get(arguments[0]), survey.toString().getBytes(StandardCharsets.US_ASCII));
    }

    private Survey(String ownJars) throws IOException {
        for (ZipFile jar : opened(ownJars)) {
            for (ZipEntry entry : Collections.list(jar.entries())) {
                String name = entry.getName();
                // Only META-INF, module-info and package-info have a hyphen.
                if (name.endsWith(".class") && !name.contains("-")) {
                    ownNames.add(name.substring(0, name.length() - ".class".length()).replace('/', '.'));
                }
            }
        }
        graph = new CallGraph(opened(System.getProperty("java.class.path")), ownNames);
    }

    private static List<ZipFile> opened(String paths) throws IOException {
        List<ZipFile> jars = new ArrayList<>();
        for (String path : paths.split(File.pathSeparator)) {
            if (new File(path).isFile()) {
                jars.add(new ZipFile(path));
            }
        }
        return jars;
    }

    private Json describeAll(List<String> others) throws ClassNotFoundException {
        List<Json> classes = new ArrayList<>();
        List<Json> failures = new ArrayList<>();
        Set<Class<?>> ancestors = new LinkedHashSet<>();
        for (String name : ownNames) {
            try {
                Class<?> type = Class.forName(name, false, ClassLoader.getSystemClassLoader());
                if (type.getClassLoader() == ClassLoader.getSystemClassLoader()) {
                    classes.add(describe(type, true).with("is_own", true).with("constants", constantsOf(type)));
                    ancestors.addAll(Supertypes.of(type));
                }
            } catch (ClassNotFoundException | LinkageError | RuntimeException error) {
                failures.add(new Json().with("name", name).with("error", error.toString()));
            }
        }
        for (String name : others) {
            mentioned.add(Class.forName(name, false, null));
        }
        Set<Class<?>> described = new LinkedHashSet<>();
        while (!described.containsAll(mentioned)) {
            for (Class<?> type : new ArrayList<>(mentioned)) {
                try {
                    if (described.add(type) && !ownNames.contains(type.getName())) {
                        classes.add(describe(type, ancestors.contains(type)));
                    }
                } catch (LinkageError | RuntimeException error) {
                    continue; // A call that mentions a class without a description is never made.
                }
            }
        }
        return new Json().with("classes", classes).with("failures", failures).with("has_natives", hasNatives());
    }

    private boolean hasNatives() {
        return ownNames.stream()
                .map(name -> graph.classFile(name.replace('.', '/')))
                .anyMatch(file -> file != null && file.methods.values().stream().anyMatch(m -> m.reachesNativeCode));
    }

    private Json describe(Class<?> type, boolean withMembers) {
        List<String> supertypes = new ArrayList<>();
        Supertypes.of(type).forEach(each -> supertypes.add(nameOf(each)));
        List<Executable> members = new ArrayList<>();
        if (withMembers) {
            members.addAll(Arrays.asList(type.getConstructors()));
            members.addAll(Arrays.asList(type.getDeclaredMethods()));
            members.removeIf(each -> !Modifier.isPublic(each.getModifiers()) || each.isSynthetic());
        }
        return new Json()
                .with("name", type.getName())
                .with("spelling", isPublic(type) ? type.getCanonicalName() : "")
                .with("is_of_the_jdk", type.getClassLoader() != ClassLoader.getSystemClassLoader())
                .with("is_interface", type.isInterface())
                .with("is_abstract", Modifier.isAbstract(type.getModifiers()))
                .with("is_generic", type.getTypeParameters().length > 0)
                .with("is_inner", isInner(type))
                .with("supertypes", supertypes)
                .with("bound_supertypes", boundSupertypesOf(type))
                .with("members", describe(members))
                .with("to_implement", describe(toImplement(type)));
    }

    private List<Json> boundSupertypesOf(Class<?> type) {
        List<Type> parents = new ArrayList<>(Arrays.asList(type.getGenericInterfaces()));
        parents.add(type.getGenericSuperclass());
        List<Json> bound = new ArrayList<>();
        for (Type parent : parents) {
            if (parent instanceof ParameterizedType && ownNames.contains(erasureOf(parent).getName())) {
                bound.add(describeUse(erasureOf(parent), parent));
            }
        }
        return bound;
    }

    private static boolean isPublic(Class<?> type) {
        return type == null || (Modifier.isPublic(type.getModifiers()) && isPublic(type.getEnclosingClass()));
    }

    private static boolean isInner(Class<?> type) {
        return type.isMemberClass() && !Modifier.isStatic(type.getModifiers());
    }

    /** Returns the methods that an anonymous subclass must have, or none if no such class can be written. */
    private static List<Executable> toImplement(Class<?> type) {
        List<Executable> methods = new ArrayList<>();
        if (!Modifier.isAbstract(type.getModifiers()) || type.isAnnotation() || !canBeExtended(type)) {
            return methods;
        }
        Map<String, Method> nearest = new TreeMap<>();
        List<Method> all = new ArrayList<>();
        for (Class<?> each = type.isInterface() ? Object.class : type; each != null; each = each.getSuperclass()) {
            all.addAll(Arrays.asList(each.getDeclaredMethods()));
        }
        all.addAll(Arrays.asList(type.getMethods()));
        all.forEach(each -> nearest.putIfAbsent(each.getName() + Arrays.toString(each.getParameterTypes()), each));
        for (Method method : nearest.values()) {
            if (Modifier.isAbstract(method.getModifiers())) {
                // The signature of such a method depends on the type arguments that the subtype gives.
                boolean isBound = method.getDeclaringClass().getTypeParameters().length > 0
                        && type.getTypeParameters().length == 0;
                if (isBound || !isOpenToSubclasses(method)) {
                    return new ArrayList<>();
                }
                methods.add(method);
            }
        }
        return methods;
    }

    private static boolean canBeExtended(Class<?> type) {
        return type.isInterface() || Arrays.stream(type.getDeclaredConstructors())
                .anyMatch(each -> each.getParameterCount() == 0 && isOpenToSubclasses(each));
    }

    private static boolean isOpenToSubclasses(Executable member) {
        return Modifier.isPublic(member.getModifiers()) || Modifier.isProtected(member.getModifiers());
    }

    private List<Json> describe(List<Executable> members) {
        Map<String, Json> sorted = new TreeMap<>(); // Reflection's order differs from one JVM to the next.
        for (Executable member : members) {
            Class<?> returned = member instanceof Method ? ((Method) member).getReturnType() : void.class;
            String key = (member instanceof Constructor ? "<init>" : member.getName())
                    + MethodType.methodType(returned, member.getParameterTypes()).toMethodDescriptorString();
            ClassFile file = graph.classFile(member.getDeclaringClass().getName().replace('.', '/'));
            sorted.put(key, describe(member, file == null ? null : file.methods.get(key)));
        }
        return new ArrayList<>(sorted.values());
    }

    private Json describe(Executable member, MethodBody body) {
        Class<?>[] erased = member.getParameterTypes();
        Type[] generic = member.getGenericParameterTypes();
        List<Json> parameters = new ArrayList<>();
        for (int index = 0; index < erased.length; index++) {
            Variable variable = body == null ? new Variable() : body.parameters.get(index);
            parameters.add(new Json()
                    .with("type", describeUse(erased[index], generic.length == erased.length ? generic[index] : null))
                    .with("name", variable.name)
                    .with("is_address", variable.isAddress));
        }
        Json json = new Json()
                .with("parameters", parameters)
                .with("is_static", Modifier.isStatic(member.getModifiers()))
                .with("is_abstract", Modifier.isAbstract(member.getModifiers()))
                .with("is_protected", Modifier.isProtected(member.getModifiers()))
                .with("is_native", Modifier.isNative(member.getModifiers()))
                .with("has_varargs", member.isVarArgs())
                .with("has_joint_bounds", Arrays.stream(member.getTypeParameters()).anyMatch(Survey::hasJointBounds));
        if (member instanceof Method) {
            Method method = (Method) member;
            json.with("name", method.getName());
            json.with("returns", describeUse(method.getReturnType(), method.getGenericReturnType()));
        }
        if (body != null) {
            Set<String> texts = new LinkedHashSet<>(body.comparedTexts);
            body.callees.forEach(callee -> texts.addAll(callee.comparedTexts));
            json.with("reaches_native_code", body.reachesNativeCode)
                    .with("loads_a_library", graph.startOf(body) == CallGraph.Start.LOADS_A_LIBRARY)
                    .with("compared_texts", Arrays.asList(erased).contains(String.class) ? texts : null);
        }
        return json;
    }

    private static boolean hasJointBounds(TypeVariable<?> variable) {
        return variable.getBounds().length > 1 || variable.getBounds()[0] instanceof TypeVariable;
    }

    private Json describeUse(Class<?> erased, Type generic) {
        List<String> items = new ArrayList<>();
        boolean isExact = generic instanceof ParameterizedType;
        boolean isOpen = false;
        for (Type item : isExact ? ((ParameterizedType) generic).getActualTypeArguments() : new Type[0]) {
            items.add(nameOf(erasureOf(item)));
            isExact &= item instanceof Class;
            isOpen |= item instanceof TypeVariable && ((TypeVariable<?>) item).getGenericDeclaration() instanceof Class;
        }
        return new Json()
                .with("name", nameOf(erased))
                .with("items", items)
                .with("is_generic", generic != null && generic != erased)
                .with("is_exact", isExact)
                .with("depends_on_the_receiver", isOpen);
    }

    private static Class<?> erasureOf(Type type) {
        if (type instanceof ParameterizedType) {
            return erasureOf(((ParameterizedType) type).getRawType());
        } else if (type instanceof GenericArrayType) {
            Class<?> item = erasureOf(((GenericArrayType) type).getGenericComponentType());
            return java.lang.reflect.Array.newInstance(item, 0).getClass();
        } else if (type instanceof WildcardType) {
            Type[] lower = ((WildcardType) type).getLowerBounds();
            return erasureOf(lower.length > 0 ? lower[0] : ((WildcardType) type).getUpperBounds()[0]);
        }
        return type instanceof TypeVariable ? erasureOf(((TypeVariable<?>) type).getBounds()[0]) : (Class<?>) type;
    }

    private List<Json> constantsOf(Class<?> type) {
        List<Json> constants = new ArrayList<>();
        ClassFile file = graph.classFile(type.getName().replace('.', '/'));
        Field[] fields = type.getDeclaredFields();
        Arrays.sort(fields, Comparator.comparing(Field::getName));
        int wanted = Modifier.PUBLIC | Modifier.STATIC | Modifier.FINAL;
        for (Field field : fields) {
            if ((field.getModifiers() & wanted) == wanted && !field.isSynthetic()) {
                Object value = file == null ? null : file.fields.get(field.getName());
                constants.add(new Json()
                        .with("name", field.getName())
                        .with("type", describeUse(field.getType(), field.getGenericType()))
                        .with("value", value == null ? null : value.toString()));
            }
        }
        return constants;
    }

    /** Returns the name of a type, and sees to it that its class is described too. */
    private String nameOf(Class<?> type) {
        if (type.isArray()) {
            return nameOf(type.getComponentType()) + "[]";
        }
        if (!type.isPrimitive()) {
            mentioned.add(type);
        }
        return type.getName();
    }
}
