// Prints random texts with what java.util.Properties reads in each, for the test of pkg/internal/sys/conffile:
//
//   java compat/generated/PropertiesCases.java 600 >pkg/internal/sys/conffile/testdata/java.jsonl
import java.io.StringReader;
import java.util.Properties;
import java.util.Random;
import java.util.TreeSet;
import java.util.stream.Collectors;

public class PropertiesCases {
    private static final String[] PIECES = {
        "a", "b", "key", "t", "n", "u", "=", "=", ":", " ", " ", "\t", "\f", "#", "!", "\\", "\\", "\\\\", "\\\n", "\\\r\n",
        "\n", "\n", "\r\n", "\r", "\\u00e9", "\\ud83d\\ude00", "${a}", "\"",
    };

    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        for (int left = Integer.parseInt(args[0]); left > 0; left--) {
            StringBuilder text = new StringBuilder();
            for (int count = 1 + random.nextInt(14); count > 0; count--) {
                text.append(PIECES[random.nextInt(PIECES.length)]);
            }
            System.out.println("{\"text\":" + quote(text.toString()) + ",\"values\":" + read(text.toString()) + "}");
        }
    }

    // Pulsar trims each value.
    private static String read(String text) throws Exception {
        Properties properties = new Properties();
        try {
            properties.load(new StringReader(text));
        } catch (IllegalArgumentException malformed) {
            return "null";
        }
        return new TreeSet<>(properties.stringPropertyNames()).stream()
            .map(key -> quote(key) + ":" + quote(properties.getProperty(key).trim()))
            .collect(Collectors.joining(",", "{", "}"));
    }

    private static String quote(String text) {
        return text.chars().mapToObj(PropertiesCases::escape).collect(Collectors.joining("", "\"", "\""));
    }

    private static String escape(int c) {
        int at = "\n\r\t\f\\\"".indexOf(c);
        if (at >= 0) {
            return "\\" + "nrtf\\\"".charAt(at);
        }
        return c > '~' ? String.format("\\u%04x", c) : Character.toString(c);
    }
}
