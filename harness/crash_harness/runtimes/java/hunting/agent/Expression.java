package crashharness;

import java.io.BufferedReader;
import java.io.IOException;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;

/** An expression of an order. Its line has the number of its operands, its kind and that kind's words. */
final class Expression {
    final List<Integer> inputs = new ArrayList<>(); // The expression uses the results of these calls.

    private final String[] words;
    private final Expression[] operands;

    Expression(BufferedReader order) throws IOException {
        String[] line = order.readLine().split("\t", -1);
        words = Arrays.copyOfRange(line, 1, line.length);
        operands = new Expression[Integer.parseInt(line[0])];
        for (int index = 0; index < operands.length; index++) {
            operands[index] = new Expression(order);
            inputs.addAll(operands[index].inputs);
        }
        if (words[0].equals("result")) {
            inputs.add(Integer.valueOf(words[1]));
        }
    }

    Object valueIn(final Sequence sequence) throws Throwable {
        if (words[0].equals("action")) {
            return new Action() {
                @Override
                public void run() throws Throwable {
                    operandsIn(sequence);
                }
            };
        }
        if (words[0].equals("drop")) {
            sequence.drop(inputs);
            return null;
        }
        try {
            return apply(operandsIn(sequence), sequence);
        } catch (InvocationTargetException wrapper) {
            throw wrapper.getCause();
        }
    }

    boolean makesAnObject() {
        return words[0].equals("new") || words[0].equals("static");
    }

    /** Returns the inputs other than the receiver. A loop or a race passes nothing on. */
    List<Integer> arguments() {
        boolean isATool = words[0].equals("repeat") || words[0].equals("race");
        return inputs.subList(isATool ? inputs.size() : isOnAResult() ? 1 : 0, inputs.size());
    }

    boolean isReceiver(Object value, Sequence sequence) {
        return isOnAResult() && value == sequence.result(inputs.get(0)) && !words[2].equals("iterator");
    }

    private boolean isOnAResult() {
        return (words[0].equals("method") || words[0].equals("closing")) && operands[0].words[0].equals("result");
    }

    private Object[] operandsIn(Sequence sequence) throws Throwable {
        Object[] values = new Object[operands.length];
        for (int index = 0; index < values.length; index++) {
            values[index] = operands[index].valueIn(sequence);
        }
        return values;
    }

    private Object apply(Object[] values, Sequence sequence) throws Throwable {
        switch (words[0]) {
            case "null":
                return null;
            case "result":
                return sequence.result(inputs.get(0));
            case "literal":
                return literal(words[1], words[2]);
            case "sample":
                return Samples.make(Integer.parseInt(words[1]), values);
            case "class":
                return Members.type(words[1]);
            case "field":
                return Members.type(words[1]).getField(words[2]).get(null);
            case "new":
                return Members.constructor(words[1], words[2]).newInstance(values);
            case "static":
                return Members.method(words[1], words[2], words[3]).invoke(null, values);
            case "closing":
                sequence.noteClosed(values[0]);
                return callMethod(values);
            case "method":
                return callMethod(values);
            case "repeat":
            case "race":
                Repeater.runAtOnce(values);
                return null;
            default:
                return container(values);
        }
    }

    private Object callMethod(Object[] values) throws ReflectiveOperationException {
        Object[] arguments = Arrays.copyOfRange(values, 1, values.length);
        return Members.method(words[1], words[2], words[3]).invoke(values[0], arguments);
    }

    private Object container(Object[] values) throws ClassNotFoundException {
        switch (words[0]) {
            case "array":
                Object array = Array.newInstance(Members.type(words[1]), values.length);
                for (int index = 0; index < values.length; index++) {
                    Array.set(array, index, values[index]);
                }
                return array;
            case "list":
                return new ArrayList<>(Arrays.asList(values));
            case "set":
                return new LinkedHashSet<>(Arrays.asList(values));
            case "map":
                return values.length == 0 ? new HashMap<>() : Collections.singletonMap(values[0], values[1]);
            case "first":
                return values[0] instanceof Object[]
                        ? ((Object[]) values[0])[0]
                        : ((Iterable<?>) values[0]).iterator().next();
            default:
                throw new IllegalArgumentException(words[0]);
        }
    }

    /** A string comes as four hexadecimal digits for each of its characters. */
    private static Object literal(String type, String text) {
        switch (type) {
            case "boolean":
                return text.equals("1");
            case "byte":
                return Byte.valueOf(text);
            case "char":
                return (char) Integer.parseInt(text);
            case "short":
                return Short.valueOf(text);
            case "int":
                return Integer.valueOf(text);
            case "long":
                return Long.valueOf(text);
            case "float":
                return Float.valueOf(text);
            case "double":
                return Double.valueOf(text);
            default:
                StringBuilder string = new StringBuilder();
                for (int at = 0; at < text.length(); at += 4) {
                    string.append((char) Integer.parseInt(text.substring(at, at + 4), 16));
                }
                return string.toString();
        }
    }
}
