package compat;

import static compat.Kit.*;
import static java.util.concurrent.TimeUnit.*;
import static org.apache.pulsar.client.api.SubscriptionType.*;

import java.util.*;
import org.apache.pulsar.client.api.*;
import org.apache.pulsar.client.api.PulsarClientException.*;
import org.apache.pulsar.common.util.Murmur3_32Hash;

/** How the consumers of a subscription share its messages. */
final class Subscriptions {
    static void addTo(Suite suite) {
        failover(suite);
        shared(suite);
        keyShared(suite);

        suite.add("several topics", t -> {
            var topics = List.of(t.topic() + "-a", t.topic() + "-b");
            t.admin.topics().createPartitionedTopic(topics.get(1), 2);
            var consumer = consumer(t.client, Exclusive).topics(topics).subscribe();
            send(t.producer().topic(topics.get(0)).create(), numbers(0, 2));
            send(t.producer().topic(topics.get(1)).create(), numbers(2, 6));
            sameItems(numbers(0, 6), take(consumer, 6));
            consumer.unsubscribe();
            equal(List.of(), t.admin.topics().getSubscriptions(topics.get(1)));
        });

        // The client polls only once a minute, so it is the broker that tells it of the new topics.
        suite.add("pattern", t -> {
            var prefix = "persistent://" + t.ownNamespace() + "/";
            t.producer().topic(prefix + "log-a").create().send("old");
            t.producer().topic(prefix + "log-a-not").create().send("unmatched");
            var consumer = consumer(t.client, Shared).topicsPattern(prefix + "log-.").subscribe();
            equal(List.of("old"), take(consumer, 1));
            t.producer().topic(prefix + "log-b").create().send("new");
            t.admin.topics().createPartitionedTopic(prefix + "log-c", 2);
            send(t.producer().topic(prefix + "log-c").create(), List.of("wide", "wide"));
            sameItems(List.of("new", "wide", "wide"), take(consumer, 3));
            equal(List.of(), t.admin.topics().getSubscriptions(prefix + "log-a-not"));
        });
    }

    /** Takes messages from whichever consumer has one, and returns them by the consumer's name. */
    static Map<String, List<String>> collect(List<Consumer<String>> consumers, int count) throws Exception {
        var got = new TreeMap<String, List<String>>();
        eventually(count + " messages", () -> {
            for (var consumer : consumers) {
                for (Message<String> message; (message = consumer.receive(10, MILLISECONDS)) != null; consumer.acknowledge(message)) {
                    got.computeIfAbsent(consumer.getConsumerName(), name -> new ArrayList<>()).add(message.getValue());
                }
            }
            return got.values().stream().mapToInt(List::size).sum() >= count;
        });
        return got;
    }

    private static void failover(Suite suite) {
        suite.add("Failover deals partitions by name", t -> {
            t.admin.topics().createPartitionedTopic(t.topic(), 4);
            var consumers = new HashMap<String, Consumer<String>>();
            for (var name : List.of("c", "a", "b")) {
                consumers.put(name, t.consumer(Failover).consumerName(name).subscribe());
            }
            awaitActive(t, "a", "b", "c", "a");
            for (int partition = 0; partition < 4; partition++) {
                t.producer().topic(t.topic() + "-partition-" + partition).create().send("" + partition);
            }
            sameItems(List.of("0", "3"), values(receive(consumers.get("a"), 2)));
            equal(List.of("1"), take(consumers.get("b"), 1));
            equal(List.of("2"), take(consumers.get("c"), 1));
            consumers.get("a").close();
            awaitActive(t, "b", "c", "b", "c");
            equal(List.of("0"), take(consumers.get("b"), 1));
            equal(List.of("3"), take(consumers.get("c"), 1));
        });

        suite.add("Failover picks by a hash ring, then by priority", t -> {
            var names = List.of("ant", "bee", "cat", "dog");
            var ring = new TreeMap<Integer, String>();
            for (var name : names) {
                t.consumer(Failover).consumerName(name).priorityLevel(1).subscribe();
                numbers(0, 100).forEach(point -> ring.put(hash(name + point), name));
            }
            var chosen = Objects.requireNonNullElse(ring.ceilingEntry(hash(t.topic())), ring.firstEntry()).getValue();
            eventually(chosen, () -> chosen.equals(t.subscription().getActiveConsumerName()));

            var isActive = new java.util.concurrent.atomic.AtomicBoolean();
            var first = t.consumer(Failover).consumerName("zebra").consumerEventListener(new ConsumerEventListener() {
                public void becameActive(Consumer<?> consumer, int partition) {
                    isActive.set(true);
                }

                public void becameInactive(Consumer<?> consumer, int partition) {
                    isActive.set(false);
                }
            }).subscribe();
            eventually("the news", isActive::get);
            t.producer().create().send("mine");
            equal(List.of("mine"), take(first, 1));
        });
    }

    private static int hash(String text) {
        return Murmur3_32Hash.getInstance().makeHash(text.getBytes());
    }

    private static void awaitActive(Kit t, String... names) throws Exception {
        for (int partition = 0; partition < names.length; partition++) {
            String topic = t.topic() + "-partition-" + partition, name = names[partition];
            eventually(name + " on " + topic, () -> name.equals(t.admin.topics().getStats(topic).getSubscriptions().get("s").getActiveConsumerName()));
        }
    }

    private static void shared(Suite suite) {
        suite.add("Shared priority levels", t -> {
            var low = t.consumer(Shared).priorityLevel(1).subscribe();
            var high = t.consumer(Shared).priorityLevel(0).receiverQueueSize(5).subscribe();
            t.awaitPermits();
            var producer = t.producer().create();
            for (var value : numbers(0, 8)) {
                producer.send(value);
            }
            equal(numbers(5, 8), take(low, 3));
            equal(numbers(0, 5), take(high, 5));
            refused(ConsumerBusyException.class, () -> t.consumer(Failover).subscribe());
        });

        for (var level : List.of("consumer", "subscription")) {
            suite.add("unacknowledged limit of a " + level, t -> {
                if (level.equals("consumer")) {
                    t.admin.namespaces().setMaxUnackedMessagesPerConsumer(t.ownNamespace(), 10);
                } else {
                    t.admin.namespaces().setMaxUnackedMessagesPerSubscription(t.ownNamespace(), 10);
                }
                var consumer = t.consumer(Shared).receiverQueueSize(4).subscribe();
                send(t.producer().create(), numbers(0, 60));
                var held = receive(consumer, 10);
                for (Message<String> extra; (extra = consumer.receive(1, SECONDS)) != null; ) {
                    held.add(extra);
                }
                check(held.size() <= 20, held.size() + " messages are unacknowledged");
                var stats = t.subscription();
                check(stats.isBlockedSubscriptionOnUnackedMsgs() || stats.getConsumers().get(0).isBlockedConsumerOnUnackedMsgs(), "nothing is blocked");
                consumer.acknowledge(held.stream().map(Message::getMessageId).toList());
                equal(numbers(held.size(), 60), collect(List.of(consumer), 60 - held.size()).get(consumer.getConsumerName()));
            });
        }
    }

    private static void keyShared(Suite suite) {
        suite.add("Key_Shared sticky ranges", t -> {
            var lower = t.consumer(Key_Shared).consumerName("lower").keySharedPolicy(range(0, 32767)).subscribe();
            refused(ConsumerAssignException.class, () -> t.consumer(Key_Shared).keySharedPolicy(range(100, 40000)).subscribe());
            var producer = t.producer().create();
            var want = new TreeMap<String, List<String>>();
            for (var key : numbers(0, 40)) {
                producer.newMessage().key(key).value(key).send();
                want.computeIfAbsent(hash(key) % 65536 < 32768 ? "lower" : "upper", name -> new ArrayList<>()).add(key);
            }
            equal(want.get("lower"), take(lower, want.get("lower").size()));
            var upper = t.consumer(Key_Shared).consumerName("upper").keySharedPolicy(range(32768, 65535)).subscribe();
            equal(want.get("upper"), take(upper, want.get("upper").size()));
        });

        suite.add("Key_Shared holds a key until its old owner is done", t -> {
            var first = t.consumer(Key_Shared).consumerName("first").subscribe();
            var producer = t.producer().create();
            sendKeyed(producer, 0, 1);
            var held = receive(first, KEYS);
            var second = t.consumer(Key_Shared).consumerName("second").subscribe();
            sendKeyed(producer, 1, 2);
            silent(second);
            first.acknowledge(held.stream().map(Message::getMessageId).toList());
            equal(Set.of("first", "second"), collect(List.of(first, second), KEYS).keySet());
        });

        for (var batched : List.of(false, true)) {
            suite.add("Key_Shared keeps order while consumers come and go" + (batched ? ", in batches" : ""), t -> churn(t, batched));
        }
    }

    private static final int KEYS = 20;

    private static KeySharedPolicy range(int from, int to) {
        return KeySharedPolicy.stickyHashRange().ranges(Range.of(from, to));
    }

    private static void sendKeyed(Producer<String> producer, int from, int to) throws Exception {
        for (var value : numbers(from, to)) {
            numbers(0, KEYS).forEach(key -> producer.newMessage().key(key).value(value).sendAsync());
        }
        producer.flush();
    }

    /** Each round, a consumer joins, the others handle a few messages, and one may leave with a full queue. */
    private static void churn(Kit t, boolean batched) throws Exception {
        final int rounds = 8, perRound = 3;
        var producer = (batched ? t.batcher().batcherBuilder(BatcherBuilder.KEY_BASED) : t.producer()).create();
        var consumers = new ArrayList<Consumer<String>>();
        var seen = new TreeMap<String, List<String>>();
        var random = new Random(1);
        Action handleSome = () -> {
            for (var consumer : consumers) {
                Message<String> message;
                for (int i = 0; i < 10 && (message = consumer.receive(10, MILLISECONDS)) != null; i++) {
                    seen.computeIfAbsent(message.getKey(), key -> new ArrayList<>()).add(message.getValue());
                    consumer.acknowledge(message);
                }
            }
        };
        for (int round = 0; round < rounds; round++) {
            consumers.add(t.consumer(Key_Shared).consumerName("c" + round).receiverQueueSize(15).enableBatchIndexAcknowledgment(true).subscribe());
            sendKeyed(producer, round * perRound, (round + 1) * perRound);
            handleSome.run();
            if (round % 2 == 1) {
                consumers.remove(random.nextInt(consumers.size())).close();
            }
        }
        eventually("all messages", () -> {
            handleSome.run();
            return seen.values().stream().mapToInt(List::size).sum() >= KEYS * rounds * perRound;
        });
        seen.values().forEach(values -> equal(numbers(0, rounds * perRound), values));
    }
}
