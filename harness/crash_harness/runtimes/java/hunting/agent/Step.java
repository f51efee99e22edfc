package crashharness;

import java.io.BufferedReader;
import java.io.IOException;

/** One statement of a sequence. */
final class Step {
    final boolean isReported; // The call that loads the library is not part of the sequence that the hunt knows.
    final boolean loadsALibrary;
    final String declaredType;
    final Expression expression;

    Step(BufferedReader order) throws IOException {
        String[] words = order.readLine().split("\t", -1);
        isReported = Boolean.parseBoolean(words[0]);
        loadsALibrary = Boolean.parseBoolean(words[1]);
        declaredType = words[2];
        expression = new Expression(order);
    }
}
