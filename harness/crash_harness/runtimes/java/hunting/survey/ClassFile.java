package crashharness;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What a class file has that reflection does not show: code, the names of parameters, and the values of constants. */
final class ClassFile {
    private static final int UTF8 = 1, INTEGER = 3, FLOAT = 4, LONG = 5, DOUBLE = 6, CLASS = 7, STRING = 8;
    private static final int METHOD_HANDLE = 15, METHOD_TYPE = 16, MODULE = 19, PACKAGE = 20;

    /** A field or a method that an instruction names. The call site of a lambda has no owner. */
    static final class Reference {
        String owner = "";
        String name;
        String descriptor;
    }

    final String name;
    final List<String> parents = new ArrayList<>(); // The superclass comes first.
    final Map<String, MethodBody> methods = new LinkedHashMap<>(); // A key is a name and a descriptor.
    final Map<String, Object> fields = new HashMap<>(); // Only a compile-time constant has a value.

    private final ByteBuffer bytes;
    private final int[] entries;
    private final String[] texts;

    ClassFile(byte[] content) {
        bytes = ByteBuffer.wrap(content);
        skip(8);
        entries = new int[nextShort()];
        texts = new String[entries.length];
        readConstantPool();
        skip(2);
        name = textBehind(nextShort());
        int superclass = nextShort();
        parents.add(superclass == 0 ? "" : textBehind(superclass));
        for (int count = nextShort(); count > 0; count--) {
            parents.add(textBehind(nextShort()));
        }
        for (int count = nextShort(); count > 0; count--) {
            readField();
        }
        for (int count = nextShort(); count > 0; count--) {
            readMethod();
        }
    }

    Reference reference(int index) {
        Reference reference = new Reference();
        int owner = shortAt(entries[index] + 1);
        boolean isMember = bytes.get(entries[index]) < METHOD_HANDLE;
        if (isMember) {
            reference.owner = textBehind(owner);
        }
        int nameAndType = entries[shortAt(entries[index] + 3)];
        reference.name = text(shortAt(nameAndType + 1));
        reference.descriptor = text(shortAt(nameAndType + 3));
        return reference;
    }

    /** Returns null unless the entry is a number or a string. */
    Object constant(int index) {
        int start = entries[index] + 1;
        switch (bytes.get(entries[index])) {
            case INTEGER:
                return bytes.getInt(start);
            case FLOAT:
                return bytes.getFloat(start);
            case LONG:
                return bytes.getLong(start);
            case DOUBLE:
                return bytes.getDouble(start);
            case STRING:
                return textBehind(index);
            default:
                return null;
        }
    }

    private void readConstantPool() {
        for (int index = 1; index < entries.length; index++) {
            entries[index] = bytes.position();
            int tag = bytes.get();
            if (tag == UTF8) {
                skip(nextShort());
            } else if (tag == LONG || tag == DOUBLE) {
                skip(8);
                index++;
            } else if (tag == CLASS || tag == STRING || tag == METHOD_TYPE || tag == MODULE || tag == PACKAGE) {
                skip(2);
            } else {
                skip(tag == METHOD_HANDLE ? 3 : 4);
            }
        }
    }

    private void readField() {
        skip(2);
        String field = text(nextShort());
        skip(2);
        fields.put(field, null);
        Integer value = attributes().get("ConstantValue");
        if (value != null) {
            fields.put(field, constant(shortAt(value)));
        }
    }

    private void readMethod() {
        MethodBody method = new MethodBody(this, nextShort(), text(nextShort()), text(nextShort()));
        methods.put(method.name + method.descriptor, method);
        Map<String, Integer> attributes = attributes();
        int end = bytes.position();
        if (attributes.containsKey("Code")) {
            bytes.position(attributes.get("Code") + 4);
            method.code = new byte[bytes.getInt()];
            bytes.get(method.code);
            skip(8 * nextShort());
            readLocalVariables(method, attributes().get("LocalVariableTable"));
        }
        Integer names = attributes.get("MethodParameters");
        if (names != null && (bytes.get(names) & 0xff) == method.parameters.size()) {
            for (int index = 0; index < method.parameters.size(); index++) {
                int entry = shortAt(names + 1 + 4 * index);
                method.parameters.get(index).name = entry == 0 ? "" : text(entry);
            }
        }
        bytes.position(end);
    }

    private void readLocalVariables(MethodBody method, Integer table) {
        for (int index = 0; table != null && index < shortAt(table); index++) {
            int row = table + 2 + 10 * index;
            Variable parameter = method.parameterInSlot.get(shortAt(row + 8));
            if (parameter != null && shortAt(row) == 0) {
                parameter.name = text(shortAt(row + 4));
            }
        }
    }

    /** Passes over a table of attributes, and returns where the content of each begins. */
    private Map<String, Integer> attributes() {
        Map<String, Integer> starts = new HashMap<>();
        for (int count = nextShort(); count > 0; count--) {
            String attribute = text(nextShort());
            int length = bytes.getInt();
            starts.put(attribute, bytes.position());
            skip(length);
        }
        return starts;
    }

    private String textBehind(int index) {
        return text(shortAt(entries[index] + 1));
    }

    private String text(int index) {
        if (texts[index] == null) {
            int start = entries[index] + 1;
            try {
                texts[index] = DataInputStream.readUTF(
                        new DataInputStream(new ByteArrayInputStream(bytes.array(), start, 2 + shortAt(start))));
            } catch (IOException malformed) {
                throw new IllegalArgumentException(malformed);
            }
        }
        return texts[index];
    }

    private int nextShort() {
        return bytes.getShort() & 0xffff;
    }

    private int shortAt(int position) {
        return bytes.getShort(position) & 0xffff;
    }

    private void skip(int count) {
        bytes.position(bytes.position() + count);
    }
}
