package crashharness;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;

/**
 * Reads one method's instructions, for what it calls and for where its `long` values go. It reads straight through,
 * and follows only the `long` values on the operand stack, which is exact enough for code that passes a handle on.
 */
final class CodeReader {
    private static final int LDC = 18, LDC_W = 19, LDC2_W = 20, LLOAD = 22, LLOAD_0 = 30, LSTORE = 55, LSTORE_0 = 63;
    private static final int POP2 = 88, DUP2 = 92, DUP2_X2 = 94, IINC = 132, LCMP = 148, GOTO = 167;
    private static final int TABLESWITCH = 170, LOOKUPSWITCH = 171, GETSTATIC = 178, PUTSTATIC = 179, GETFIELD = 180;
    private static final int PUTFIELD = 181, INVOKEVIRTUAL = 182, INVOKEDYNAMIC = 186, WIDE = 196;
    // These are lconst, laload and the conversions to long.
    private static final int[] PUSHING = {9, 10, 47, 133, 140, 143};
    // These are lastore, lreturn, the conversions from long, and arithmetic, whose result counts as its first operand.
    private static final int[] POPPING = {80, 173, 136, 137, 138, 97, 101, 105, 109, 113, 127, 129, 131};
    private static final int[] WITH_ONE_BYTE = {16, 18, 21, 22, 23, 24, 25, 54, 55, 56, 57, 58, 169, 188};
    private static final int[] WITH_TWO_BYTES = {17, 19, 20, 132, 187, 189, 192, 193, 198, 199};
    private static final int[] WITH_FOUR_BYTES = {185, 186, 200, 201};
    private static final int MULTIANEWARRAY = 197, IFEQ = 153, JSR = 168, INVOKESTATIC = 184;

    private final CallGraph graph;
    private final MethodBody method;
    private final ByteBuffer code;
    private final Map<Integer, Variable> locals;
    private final Deque<Variable> longs = new ArrayDeque<>();
    private boolean isLongOnTop;
    private String lastText;

    CodeReader(CallGraph graph, MethodBody method) {
        this.graph = graph;
        this.method = method;
        code = ByteBuffer.wrap(method.code);
        locals = new HashMap<>(method.parameterInSlot);
    }

    void read() {
        for (int at = 0; at < code.limit(); at += lengthAt(at)) {
            int opcode = code.get(at) & 0xff;
            int before = longs.size();
            boolean returnsLong = false;
            if (opcode == LDC || opcode == LDC_W || opcode == LDC2_W) {
                load(method.owner.constant(opcode == LDC ? code.get(at + 1) & 0xff : operandAt(at)));
            } else if (opcode >= GETSTATIC && opcode <= PUTFIELD) {
                access(opcode, method.owner.reference(operandAt(at)));
            } else if (opcode >= INVOKEVIRTUAL && opcode <= INVOKEDYNAMIC) {
                returnsLong = call(method.owner.reference(operandAt(at)));
            } else {
                move(opcode, at);
            }
            isLongOnTop = returnsLong || longs.size() > before;
        }
    }

    private void load(Object constant) {
        if (constant instanceof Long) {
            longs.push(new Variable());
        } else if (constant instanceof String) {
            lastText = (String) constant;
        }
    }

    private void access(int opcode, ClassFile.Reference field) {
        MethodBody initialiser = opcode <= PUTSTATIC ? graph.method(field.owner, "<clinit>()V") : null;
        if (initialiser != null) {
            method.callees.add(initialiser);
        }
        if (field.descriptor.equals("J") && (opcode == GETSTATIC || opcode == GETFIELD)) {
            longs.push(graph.longField(field));
        } else if (field.descriptor.equals("J")) {
            graph.longField(field).sources.add(pop());
        }
    }

    /** Returns whether the call leaves a long on the stack. */
    private boolean call(ClassFile.Reference called) {
        MethodBody callee = graph.method(called.owner, called.name + called.descriptor);
        if (callee != null) {
            method.callees.add(callee);
        }
        boolean isOfTheSystem = called.owner.equals("java/lang/System") || called.owner.equals("java/lang/Runtime");
        method.callsSystemLoad |= isOfTheSystem && called.name.startsWith("load");
        boolean compares = called.name.equals("startsWith") || called.name.startsWith("equals");
        if (compares && lastText != null && called.owner.equals("java/lang/String")) {
            method.comparedTexts.add(lastText);
        }
        lastText = null;

        String kinds = MethodBody.parameterKinds(called.descriptor);
        for (int index = kinds.lastIndexOf('J'); index >= 0; index = kinds.lastIndexOf('J', index - 1)) {
            Variable argument = pop();
            if (callee != null) {
                callee.parameters.get(index).sources.add(argument);
            } else if (called.owner.endsWith("misc/Unsafe") && index <= 1) {
                graph.rawMemory.sources.add(argument);
            }
        }
        boolean returnsLong = called.descriptor.endsWith(")J");
        if (returnsLong) {
            longs.push(new Variable());
        }
        return returnsLong;
    }

    private void move(int opcode, int at) {
        if (opcode == LLOAD || (opcode >= LLOAD_0 && opcode < LLOAD_0 + 4)) {
            int slot = opcode == LLOAD ? code.get(at + 1) & 0xff : opcode - LLOAD_0;
            longs.push(locals.getOrDefault(slot, new Variable()));
        } else if (opcode == LSTORE || (opcode >= LSTORE_0 && opcode < LSTORE_0 + 4)) {
            locals.put(opcode == LSTORE ? code.get(at + 1) & 0xff : opcode - LSTORE_0, pop());
        } else if (isAmong(opcode, PUSHING)) {
            longs.push(new Variable());
        } else if (isAmong(opcode, POPPING) || (isLongOnTop && (opcode == POP2 || opcode == GOTO))) {
            pop(); // After a goto, the other arm of a conditional expression pushes its own value.
        } else if (opcode == LCMP) {
            pop();
            pop();
        } else if (isLongOnTop && opcode >= DUP2 && opcode <= DUP2_X2) {
            longs.push(longs.peek());
        }
    }

    private Variable pop() {
        return longs.isEmpty() ? new Variable() : longs.pop();
    }

    private int operandAt(int at) {
        return code.getShort(at + 1) & 0xffff;
    }

    private int lengthAt(int at) {
        int opcode = code.get(at) & 0xff;
        int table = (at + 4) & ~3;
        switch (opcode) {
            case TABLESWITCH:
                return table - at + 12 + 4 * (code.getInt(table + 8) - code.getInt(table + 4) + 1);
            case LOOKUPSWITCH:
                return table - at + 8 + 8 * code.getInt(table + 4);
            case WIDE:
                return (code.get(at + 1) & 0xff) == IINC ? 6 : 4;
            case MULTIANEWARRAY:
                return 4;
            default:
                boolean isBranch = opcode >= IFEQ && opcode <= JSR;
                if (isBranch || (opcode >= GETSTATIC && opcode <= INVOKESTATIC) || isAmong(opcode, WITH_TWO_BYTES)) {
                    return 3;
                }
                return isAmong(opcode, WITH_ONE_BYTE) ? 2 : isAmong(opcode, WITH_FOUR_BYTES) ? 5 : 1;
        }
    }

    private static boolean isAmong(int opcode, int[] opcodes) {
        for (int each : opcodes) {
            if (each == opcode) {
                return true;
            }
        }
        return false;
    }
}
