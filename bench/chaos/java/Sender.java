package chaos;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.Producer;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.transaction.Transaction;

/** One producer of the plan. */
final class Sender implements Load.Worker {
    private enum Ending { COMMIT, ABORT, ABANDON }

    private static final int CHUNK_SIZE = 512;
    private static final int WINDOW = 200;

    private final Load load;
    private final JsonNode spec;
    private final String name;
    private final String mode;
    private final boolean transactional;
    private final Random random;
    private final Semaphore window = new Semaphore(WINDOW);
    /** The client that opens transactions, or null until one is needed. */
    private PulsarClient coordinatorClient;
    private Producer<byte[]> producer;
    private int sent;

    Sender(Load load, JsonNode spec) {
        this.load = load;
        this.spec = spec;
        name = spec.get("name").asText();
        mode = spec.get("mode").asText();
        transactional = spec.get("transactional").asBoolean();
        random = load.newRandom(name);
    }

    @Override
    public void run() throws Exception {
        PulsarClient client = load.client(spec.get("url").asText(), 0);
        producer = Load.retry(name, () -> client.newProducer()
                .topic(spec.get("topic").asText())
                .producerName(name)
                .sendTimeout(0, TimeUnit.SECONDS)
                .enableBatching(mode.equals("batched"))
                .batchingMaxPublishDelay(5, TimeUnit.MILLISECONDS)
                .enableChunking(mode.equals("chunked"))
                .chunkMaxMessageSize(CHUNK_SIZE)
                .create());
        while (!load.finishing.await(20, TimeUnit.MILLISECONDS)) {
            step();
        }
        Load.retry(name, () -> transactional ? transact(15_000, Ending.COMMIT) : sendSome(null).get());
        window.acquire(WINDOW);
        var finish = new Load.Event("finish");
        finish.producer = name;
        Load.write(finish);
    }

    private void step() throws Exception {
        if (!transactional) {
            sendSome(null);
            return;
        }
        int luck = random.nextInt(20);
        try {
            if (luck == 0) {
                transact(100, Ending.ABANDON);
            } else {
                transact(2000, luck < 7 ? Ending.ABORT : Ending.COMMIT);
            }
        } catch (ExecutionException failure) {
            Load.remark(name, failure);
        }
    }

    private Void transact(long timeoutMillis, Ending ending) throws Exception {
        Transaction txn = begin(timeoutMillis);
        try {
            sendSome(txn).get();
        } catch (ExecutionException failure) {
            txn.abort();
            throw failure;
        }
        if (ending == Ending.ABORT) {
            txn.abort().get();
        } else if (ending == Ending.COMMIT) {
            Load.write(event("commit", txn));
            txn.commit().get();
            Load.write(event("committed", txn));
        }
        return null;
    }

    /** Replaces a client that fails. It never reconnects to a coordinator that it has lost just as it connected. */
    private Transaction begin(long timeoutMillis) throws Exception {
        if (coordinatorClient == null) {
            coordinatorClient = Load.newClient(spec.get("url").asText(), true);
        }
        try {
            return coordinatorClient.newTransaction()
                    .withTransactionTimeout(timeoutMillis, TimeUnit.MILLISECONDS)
                    .build()
                    .get();
        } catch (ExecutionException failure) {
            coordinatorClient.closeAsync();
            coordinatorClient = null;
            throw failure;
        }
    }

    private static Load.Event event(String kind, Transaction txn) {
        var event = new Load.Event(kind);
        event.txn = txn == null ? null : txn.getTxnID().toString();
        return event;
    }

    private CompletableFuture<Void> sendSome(Transaction txn) throws InterruptedException {
        int count = mode.equals("batched") || txn != null ? 1 + random.nextInt(4) : 1;
        var answers = new CompletableFuture<?>[count];
        for (int i = 0; i < count; i++) {
            answers[i] = send(txn);
        }
        return CompletableFuture.allOf(answers);
    }

    private CompletableFuture<?> send(Transaction txn) throws InterruptedException {
        window.acquire();
        sent++;
        int number = sent;
        byte[] payload = newPayload(number);
        var message = (txn == null ? producer.newMessage() : producer.newMessage(txn)).value(payload);
        var send = event("send", txn);
        send.producer = name;
        send.number = number;
        send.sum = Load.checksum(payload);
        int keys = spec.get("keys").asInt();
        if (keys > 0) {
            send.key = name + "-" + number % keys;
            message.key(send.key);
        }
        Load.write(send);
        return message.sendAsync().whenComplete((id, failure) -> {
            var answer = new Load.Event(failure == null ? "confirm" : "fail");
            answer.producer = name;
            answer.number = number;
            if (failure == null) {
                answer.id = Load.Id.of(id);
            } else {
                answer.note = failure.toString();
            }
            Load.write(answer);
            window.release();
        });
    }

    private byte[] newPayload(int number) {
        byte[] head = (name + " " + number + " ").getBytes(StandardCharsets.UTF_8);
        byte[] payload = new byte[head.length + random.nextInt(mode.equals("chunked") ? 4 * CHUNK_SIZE : 100)];
        random.nextBytes(payload);
        System.arraycopy(head, 0, payload, 0, head.length);
        return payload;
    }
}
