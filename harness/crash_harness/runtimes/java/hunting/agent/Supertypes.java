package crashharness;

import java.util.ArrayList;
import java.util.List;

/** Lists supertypes alike for the survey and for the agent. */
final class Supertypes {
    private Supertypes() {}

    /** Returns the superclasses from the nearest, then all the interfaces, and then Object. */
    static List<Class<?>> of(Class<?> type) {
        List<Class<?>> found = new ArrayList<>();
        for (Class<?> each = type; each != null && each != Object.class; each = each.getSuperclass()) {
            found.add(each);
        }
        for (int index = 0; index < found.size(); index++) {
            for (Class<?> each : found.get(index).getInterfaces()) {
                if (!found.contains(each)) {
                    found.add(each);
                }
            }
        }
        found.add(Object.class);
        return found.subList(1, found.size());
    }
}
