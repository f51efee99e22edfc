package crashharness;

import java.io.BufferedReader;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;

/** The steps of one sequence, and the results of its calls. */
final class Sequence {
    private final List<Step> steps = new ArrayList<>();
    private final List<Step> calls = new ArrayList<>();
    private final Object[] results;
    private final boolean[] isThere;
    private final Set<Object> closed = Collections.newSetFromMap(new IdentityHashMap<Object, Boolean>());

    Sequence(int length, BufferedReader order) throws IOException {
        for (int index = 0; index < length; index++) {
            steps.add(new Step(order));
        }
        results = new Object[length];
        isThere = new boolean[length];
    }

    void run(Journal journal, Heartbeat heartbeat) {
        for (Step step : steps) {
            int index = calls.size();
            if (step.isReported) {
                calls.add(step);
            }
            if (!hasInputsFor(step)) {
                journal.write("!it needs a result that is not there");
                continue;
            }
            Object result = null;
            Throwable error = null;
            heartbeat.begin(step);
            try {
                result = step.expression.valueIn(this);
            } catch (Throwable raised) {
                error = raised;
            }
            heartbeat.end(error == null);
            Thread.interrupted(); // A call that interrupts this thread must not disturb the later ones.
            if (step.isReported && error != null) {
                journal.raised(error);
            } else if (step.isReported) {
                results[index] = result;
                isThere[index] = true;
                // A setter that returns its own receiver has made nothing, and counts as returning nothing.
                journal.returned(step.expression.isReceiver(result, this) ? null : result, step.declaredType);
            }
        }
    }

    Object result(int index) {
        return results[index];
    }

    synchronized void noteClosed(Object object) {
        closed.add(object);
    }

    void drop(List<Integer> indices) throws InterruptedException {
        for (int index : indices) {
            results[index] = null;
            isThere[index] = false;
        }
        Samples.collectGarbage();
    }

    /**
     * Closes what constructors and static methods have left open, from the newest, since few bindings free anything by
     * themselves. The scenario of a find makes no such call, so an object that is risky to close is left: one that
     * another may own because it was an argument or a method's result, and one whose parent has gone.
     */
    void closeTheRest() {
        boolean[] isRisky = new boolean[calls.size()];
        for (int index = 0; index < calls.size(); index++) {
            isRisky[index] = !isThere[index] || closed.contains(results[index]);
            for (int input : calls.get(index).expression.inputs) {
                isRisky[index] |= isRisky[input];
            }
        }
        List<AutoCloseable> open = new ArrayList<>();
        Set<Object> left = Collections.newSetFromMap(new IdentityHashMap<Object, Boolean>());
        for (int index = calls.size() - 1; index >= 0; index--) {
            Expression call = calls.get(index).expression;
            boolean isOwned = call.makesAnObject() && !isRisky[index];
            if (isOwned && results[index] instanceof AutoCloseable && left.add(results[index])) {
                open.add((AutoCloseable) results[index]);
            }
            for (int input : call.arguments()) {
                left.add(results[input]);
            }
        }
        for (AutoCloseable each : open) {
            try {
                each.close();
            } catch (Throwable fair) {
                continue;
            }
        }
    }

    private boolean hasInputsFor(Step step) {
        for (int input : step.expression.inputs) {
            if (!isThere[input]) {
                return false;
            }
        }
        return true;
    }
}
