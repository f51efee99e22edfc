package crashharness;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/** A parameter or a field. A `long` holds an address if its name says so, or if its value ends up in one that does. */
final class Variable {
    private static final Pattern ADDRESS =
            Pattern.compile("(address|addr|pointer|ptr|handle|peer|ctx|context)e?s?[_\\d]*$");
    private static final Pattern QUANTITY = Pattern.compile(
            "size|capacity|length|len$|count|bytes|limit|rate|offset|index|position|seed|time|millis|micros|nanos"
                    + "|second|^num|number|^max|^min|^n$");

    String name = ""; // This is empty if the class was compiled without names.
    boolean isLong;
    boolean isAddress;
    final List<Variable> sources = new ArrayList<>(); // The code copies each of these into this variable.

    boolean isNamedAsAnAddress() {
        return ADDRESS.matcher(name.toLowerCase(Locale.ROOT)).find();
    }

    void markAsAddress() {
        boolean isQuantity = QUANTITY.matcher(name.toLowerCase(Locale.ROOT)).find() && !isNamedAsAnAddress();
        if (isLong && !isAddress && !isQuantity) {
            isAddress = true;
            sources.forEach(Variable::markAsAddress);
        }
    }
}
