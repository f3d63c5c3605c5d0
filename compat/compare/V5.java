import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import org.apache.pulsar.client.api.v5.*;
import org.apache.pulsar.client.api.v5.config.*;
import org.apache.pulsar.client.api.v5.schema.Schema;

/** The cases of scenarios/5.0/v5.txt, which use Pulsar 5.0's new Java API: V5 CASE TOPIC. */
public class V5 {
    static final Duration PATIENCE = Duration.ofSeconds(20);
    static final Duration SILENCE = Duration.ofSeconds(1);
    static final Duration GLANCE = Duration.ofMillis(20);
    static final List<String> KEYS = List.of("a", "b", "c", "d", "e", "f");
    static PulsarClient client;
    static String topic;

    public static void main(String[] args) throws Exception {
        topic = args[1];
        PulsarClientBuilder builder = PulsarClient.builder().serviceUrl("pulsar://localhost:6650");
        if (args[0].equals("transaction")) {
            builder.transactionPolicy(TransactionPolicy.builder().timeout(PATIENCE).build());
        }
        client = builder.build();
        try {
            V5.class.getDeclaredMethod(args[0]).invoke(null);
        } catch (java.lang.reflect.InvocationTargetException e) {
            e.getCause().printStackTrace();
            System.out.println("failed");
            System.exit(1);
        }
        client.close();
        System.exit(0);
    }

    /** Sends one message for each key, whose value is the round's number. */
    static void send(int... rounds) throws Exception {
        try (Producer<String> producer = client.newProducer(Schema.string()).topic(topic).create()) {
            for (int round : rounds) {
                for (String key : KEYS) {
                    producer.newMessage().key(key).value("" + round).send();
                }
            }
        }
    }

    static List<Message<String>> take(int count, Callable<Message<String>> receive) throws Exception {
        List<Message<String>> messages = new ArrayList<>();
        long end = System.nanoTime() + PATIENCE.toNanos();
        while (messages.size() < count && System.nanoTime() < end) {
            Message<String> message = receive.call();
            if (message != null) {
                messages.add(message);
            }
        }
        return messages;
    }

    /** Prints each key's values in the order of their arrival. */
    static void show(String label, List<Message<String>> messages) {
        Map<String, String> values = new TreeMap<>();
        messages.forEach(message -> values.merge(message.key().get(), message.value(), String::concat));
        System.out.println(label + ": " + values);
    }

    static QueueConsumer<String> queueConsumer() throws Exception {
        return client.newQueueConsumer(Schema.string()).topic(topic).subscriptionName("queue")
                .subscriptionInitialPosition(SubscriptionInitialPosition.EARLIEST)
                .negativeAckRedeliveryBackoff(BackoffPolicy.exponential(GLANCE, SILENCE)).subscribe();
    }

    static void queue() throws Exception {
        send(1, 2);
        try (QueueConsumer<String> consumer = queueConsumer()) {
            List<Message<String>> messages = take(12, () -> consumer.receive(GLANCE));
            show("received", messages);
            for (Message<String> message : messages) {
                if (!message.key().get().equals("a")) {
                    consumer.acknowledge(message.id());
                } else if (message.value().equals("1")) {
                    consumer.negativeAcknowledge(message.id());
                }
            }
            Message<String> again = consumer.receive(PATIENCE);
            System.out.println("refused: " + again.key().get() + again.value() + ", count " + again.redeliveryCount());
            consumer.acknowledge(again.id());
        }
        try (QueueConsumer<String> consumer = queueConsumer()) {
            show("not acknowledged", take(1, () -> consumer.receive(GLANCE)));
            System.out.println("then: " + consumer.receive(SILENCE));
        }
    }

    static void transaction() throws Exception {
        try (QueueConsumer<String> consumer = queueConsumer();
             Producer<String> producer = client.newProducer(Schema.string()).topic(topic).create()) {
            Transaction aborted = client.newTransaction();
            producer.newMessage().key("a").value("aborted").transaction(aborted).send();
            aborted.abort();
            Transaction committed = client.newTransaction();
            producer.newMessage().key("a").value("committed").transaction(committed).send();
            System.out.println("before the commit: " + consumer.receive(SILENCE));
            committed.commit();
            show("after it", take(1, () -> consumer.receive(GLANCE)));
        }
    }

    static StreamConsumer<String> streamConsumer(String name) throws Exception {
        return client.newStreamConsumer(Schema.string()).topic(topic).subscriptionName("stream").consumerName(name)
                .subscriptionInitialPosition(SubscriptionInitialPosition.EARLIEST).subscribe();
    }

    static void stream() throws Exception {
        send(1, 2);
        try (StreamConsumer<String> consumer = streamConsumer("first")) {
            List<Message<String>> messages = take(12, () -> consumer.receive(GLANCE));
            show("received", messages);
            consumer.acknowledgeCumulative(messages.get(11).id());
            send(3);
            show("not acknowledged", take(6, () -> consumer.receive(GLANCE)));
        }
        try (StreamConsumer<String> consumer = streamConsumer("second")) {
            show("after a restart", take(6, () -> consumer.receive(GLANCE)));
            System.out.println("then: " + consumer.receive(SILENCE));
        }
    }

    static Message<String> acknowledged(StreamConsumer<String> consumer, List<Message<String>> own) throws Exception {
        Message<String> message = consumer.receive(GLANCE);
        if (message != null) {
            consumer.acknowledgeCumulative(message.id());
            own.add(message);
        }
        return message;
    }

    /** Two consumers share the partitions, and the one that stays takes all of them. */
    static void streamGroup() throws Exception {
        try (StreamConsumer<String> stayer = streamConsumer("stayer")) {
            List<Message<String>> ofStayer = new ArrayList<>();
            List<Message<String>> ofLeaver = new ArrayList<>();
            try (StreamConsumer<String> leaver = streamConsumer("leaver")) {
                send(1, 2);
                show("together", take(12, () -> {
                    Message<String> message = acknowledged(stayer, ofStayer);
                    return message != null ? message : acknowledged(leaver, ofLeaver);
                }));
                System.out.println("both had a share: " + (!ofStayer.isEmpty() && !ofLeaver.isEmpty()));
            }
            send(3);
            show("alone", take(6, () -> acknowledged(stayer, ofStayer)));
            System.out.println("then: " + stayer.receive(SILENCE));
        }
    }

    static CheckpointConsumerBuilder<String> from(Checkpoint start) {
        return client.newCheckpointConsumer(Schema.string()).topic(topic).startPosition(start);
    }

    static void checkpoint() throws Exception {
        send(1, 2);
        byte[] saved;
        try (CheckpointConsumer<String> consumer = from(Checkpoint.earliest()).create()) {
            show("from the earliest", take(12, () -> consumer.receive(GLANCE)));
            saved = consumer.checkpoint().toByteArray();
        }
        send(3);
        try (CheckpointConsumer<String> resumed = from(Checkpoint.fromByteArray(saved)).create();
             CheckpointConsumer<String> late = from(Checkpoint.latest()).create()) {
            send(4);
            show("from the checkpoint", take(12, () -> resumed.receive(GLANCE)));
            show("from the latest", take(6, () -> late.receive(GLANCE)));
            System.out.println("then: " + resumed.receive(SILENCE) + " " + late.receive(GLANCE));
        }
    }

    static void checkpointGroup() throws Exception {
        try (CheckpointConsumer<String> one = from(Checkpoint.earliest()).consumerGroup("group").create();
             CheckpointConsumer<String> other = from(Checkpoint.earliest()).consumerGroup("group").create()) {
            System.out.println("at first: " + one.receive(SILENCE));
            send(1, 2);
            List<Message<String>> ofOther = new ArrayList<>();
            show("together", take(12, () -> {
                Message<String> message = other.receive(GLANCE);
                if (message == null) {
                    return one.receive(GLANCE);
                }
                ofOther.add(message);
                return message;
            }));
            System.out.println("both had a share: " + (!ofOther.isEmpty() && ofOther.size() < 12));
            System.out.println("then: " + one.receive(SILENCE) + " " + other.receive(GLANCE));
        }
    }
}
