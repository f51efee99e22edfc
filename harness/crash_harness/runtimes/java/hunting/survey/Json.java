package crashharness;

import java.util.Collection;

/** One JSON object, written as it is built. A field that is false or empty is left out. */
final class Json {
    private final StringBuilder text = new StringBuilder();

    Json with(String key, Object value) {
        boolean isEmpty = value instanceof Collection && ((Collection<?>) value).isEmpty();
        if (value != null && !isEmpty && !value.equals(false) && !value.equals("")) {
            text.append(text.length() == 0 ? "\"" : ",\"").append(key).append("\":");
            append(value);
        }
        return this;
    }

    @Override
    public String toString() {
        return "{" + text + "}";
    }

    private void append(Object value) {
        if (value instanceof Collection) {
            String separator = "";
            text.append('[');
            for (Object item : (Collection<?>) value) {
                text.append(separator);
                append(item);
                separator = ",";
            }
            text.append(']');
        } else if (value instanceof String) {
            text.append('"');
            for (char letter : ((String) value).toCharArray()) {
                boolean isPlain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
                text.append(isPlain ? String.valueOf(letter) : String.format("\\u%04x", (int) letter));
            }
            text.append('"');
        } else {
            text.append(value);
        }
    }
}
