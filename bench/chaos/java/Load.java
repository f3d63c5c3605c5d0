package chaos;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.zip.CRC32;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.MessageIdAdv;
import org.apache.pulsar.client.api.PulsarClient;

/** The chaos test's load with Pulsar's Java client. The Go package chaos/load defines its input and its output. */
public final class Load {
    /** One line of the history. */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    static final class Event {
        public final String kind;
        public String subscription;
        public String producer;
        public Integer number;
        public String key;
        public Long sum;
        public Id id;
        public String txn;
        public String note;

        Event(String kind) {
            this.kind = kind;
        }
    }

    record Id(int partition, long ledger, long entry, int batch) {
        /** Returns null for the id in the receipt of a duplicate. */
        static Id of(MessageId messageId) {
            var id = (MessageIdAdv) messageId;
            if (id.getLedgerId() < 0) {
                return null;
            }
            int partition = Math.max(0, id.getPartitionIndex());
            return new Id(partition, id.getLedgerId(), id.getEntryId(), Math.max(0, id.getBatchIndex()));
        }
    }

    interface Worker {
        void run() throws Exception;
    }

    private record ClientKey(String url, int number) {}

    private static final ObjectMapper JSON = new ObjectMapper();
    private static final long RETRY_MILLIS = 25;

    final JsonNode plan;
    final CountDownLatch finishing = new CountDownLatch(1);
    private final List<Queue<String>> inboxes = new CopyOnWriteArrayList<>();
    private final Map<ClientKey, PulsarClient> clients = new HashMap<>();

    private Load(JsonNode plan) {
        this.plan = plan;
    }

    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var load = new Load(JSON.readTree(input.readLine()));
        for (JsonNode spec : load.plan.get("producers")) {
            start(new Sender(load, spec));
        }
        for (JsonNode spec : load.plan.get("subscriptions")) {
            int workers = List.of("exclusive", "reader").contains(spec.get("type").asText()) ? 1 : 2;
            for (int worker = 0; worker < workers; worker++) {
                start(new Receiver(load, spec, worker));
            }
        }
        input.lines().forEach(load::obey);
        Runtime.getRuntime().halt(0);
    }

    /** A worker that throws ends the process, which fails the run. */
    private static void start(Worker worker) {
        new Thread(() -> {
            try {
                worker.run();
            } catch (Throwable failure) {
                failure.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        }).start();
    }

    private void obey(String command) {
        if (command.equals("finish")) {
            finishing.countDown();
        } else {
            inboxes.forEach(inbox -> inbox.add(command));
        }
    }

    Queue<String> newInbox() {
        Queue<String> inbox = new ConcurrentLinkedQueue<>();
        inboxes.add(inbox);
        return inbox;
    }

    Random newRandom(String name) {
        return new Random(plan.get("seed").asLong() ^ name.hashCode());
    }

    PulsarClient client(String url, int number) throws InterruptedException {
        var key = new ClientKey(url, number);
        synchronized (clients) {
            if (!clients.containsKey(key)) {
                clients.put(key, newClient(url, false));
            }
            return clients.get(key);
        }
    }

    static PulsarClient newClient(String url, boolean transactions) throws InterruptedException {
        return retry(url, () -> PulsarClient.builder()
                .serviceUrl(url)
                .ioThreads(1)
                .operationTimeout(5, TimeUnit.SECONDS)
                .startingBackoffInterval(RETRY_MILLIS, TimeUnit.MILLISECONDS)
                .maxBackoffInterval(200, TimeUnit.MILLISECONDS)
                .enableTransaction(transactions)
                .build());
    }

    static <T> T retry(String worker, Callable<T> attempt) throws InterruptedException {
        while (true) {
            try {
                return attempt.call();
            } catch (Exception failure) {
                remark(worker, failure);
                Thread.sleep(RETRY_MILLIS);
            }
        }
    }

    static void remark(String worker, Exception failure) {
        var event = new Event("remark");
        event.note = worker + ": " + failure;
        write(event);
    }

    static void write(Event event) {
        System.out.println(JSON.valueToTree(event).toString());
    }

    static long checksum(byte[] payload) {
        var sum = new CRC32();
        sum.update(payload);
        return sum.getValue();
    }
}
