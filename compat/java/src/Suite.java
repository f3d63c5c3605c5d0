package compat;

import java.util.*;
import java.util.concurrent.*;
import org.apache.pulsar.client.admin.PulsarAdmin;

/** Runs the scenarios side by side, restarts the broker once, and then runs the second halves of those that have one. */
public final class Suite {
    interface Scenario {
        void run(Kit t) throws Exception;
    }

    /** The part before the restart, which returns the part after it. */
    interface FirstHalf {
        Scenario run(Kit t) throws Exception;
    }

    private static final int AT_ONCE = 8;
    private static final int PATIENCE_SECONDS = 120;

    private final Map<String, FirstHalf> scenarios = new LinkedHashMap<>();
    private final ExecutorService pool = Executors.newFixedThreadPool(AT_ONCE);
    private int passed, failed;

    void add(String name, Scenario scenario) {
        acrossRestart(name, t -> {
            scenario.run(t);
            return null;
        });
    }

    void acrossRestart(String name, FirstHalf scenario) {
        Kit.check(scenarios.put(name, scenario) == null, "two scenarios are named " + name);
    }

    public static void main(String[] wanted) throws Exception {
        // The client's threads would keep the JVM running.
        Thread.currentThread().setUncaughtExceptionHandler((thread, cause) -> {
            report("the suite", cause);
            System.exit(1);
        });
        var suite = new Suite();
        if (Kit.TRANSACTIONS) {
            Transactions.addTo(suite);
        } else {
            Connections.addTo(suite);
            Walkthroughs.addTo(suite);
            Producers.addTo(suite);
            Redelivery.addTo(suite);
            Subscriptions.addTo(suite);
            Readers.addTo(suite);
            Schemas.addTo(suite);
            Administration.addTo(suite);
        }
        suite.scenarios.keySet().removeIf(name -> wanted.length > 0 && Arrays.stream(wanted).noneMatch(name::contains));

        var secondHalves = suite.run(suite.scenarios);
        if (!secondHalves.isEmpty()) {
            Kit.equal(0, new ProcessBuilder("sh", "-c", System.getenv("RESTART_BROKER")).inheritIO().start().waitFor());
            suite.run(secondHalves);
        }
        System.out.printf("%d passed, %d failed%n", suite.passed, suite.failed);
        System.exit(suite.failed == 0 && suite.passed > 0 ? 0 : 1);
    }

    private Map<String, FirstHalf> run(Map<String, FirstHalf> parts) throws Exception {
        var secondHalves = new LinkedHashMap<String, FirstHalf>();
        try (var admin = PulsarAdmin.builder().serviceHttpUrl(Kit.ADMIN_URL).build()) {
            var running = new LinkedHashMap<String, Future<Scenario>>();
            parts.forEach((name, part) -> running.put(name, pool.submit(() -> {
                try (var t = new Kit(name, admin)) {
                    return part.run(t);
                }
            })));
            running.forEach((name, outcome) -> {
                try {
                    var rest = outcome.get(PATIENCE_SECONDS, TimeUnit.SECONDS);
                    if (rest == null) {
                        passed++;
                        System.out.println("ok    " + name);
                    } else {
                        secondHalves.put(name, t -> {
                            rest.run(t);
                            return null;
                        });
                    }
                } catch (Exception e) {
                    failed++;
                    outcome.cancel(true);
                    report(name, e instanceof ExecutionException ? e.getCause() : e);
                }
            });
        }
        return secondHalves;
    }

    private static void report(String name, Throwable cause) {
        System.out.println("FAIL  " + name + ": " + cause);
        Arrays.stream(cause.getStackTrace())
                .filter(frame -> frame.getClassName().startsWith("compat.") && !frame.getClassName().equals("compat.Suite"))
                .forEach(frame -> System.out.println("        at " + frame.getFileName() + ":" + frame.getLineNumber()));
    }
}
