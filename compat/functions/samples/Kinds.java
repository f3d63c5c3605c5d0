import java.util.Collection;
import org.apache.pulsar.functions.api.Context;
import org.apache.pulsar.functions.api.Function;

public class Kinds {
    public static class Join implements java.util.function.Function<Collection<String>, String> {
        @Override
        public String apply(Collection<String> window) {
            return String.join("+", window);
        }
    }

    public abstract static class Base implements Function<String, String> {}

    public static class Secret extends Base {
        @Override
        public String process(String name, Context context) {
            context.getLogger().info("the secret is {}", context.getSecret(name));
            return context.getSecret(name);
        }
    }

    public static class Unmakeable extends Secret {
        public Unmakeable() {
            throw new IllegalStateException("no database");
        }
    }
}
