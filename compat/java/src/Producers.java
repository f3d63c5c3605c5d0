package compat;

import static compat.Kit.*;
import static java.util.concurrent.TimeUnit.*;
import static org.apache.pulsar.client.api.SubscriptionType.*;

import java.util.*;
import org.apache.pulsar.client.api.*;
import java.security.KeyPairGenerator;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.apache.pulsar.client.api.PulsarClientException.*;

/** What a producer can ask for. */
final class Producers {
    static void addTo(Suite suite) {
        payloads(suite);
        routing(suite);
        deduplication(suite);
        accessModes(suite);
    }

    private static void payloads(Suite suite) {
        suite.add("batch-index acknowledgements", t -> {
            var first = t.consumer(Shared).enableBatchIndexAcknowledgment(true).subscribe();
            send(t.batcher().create(), numbers(0, 100));
            equal(1L, t.subscription().getMsgBacklog());
            for (var message : receive(first, 100)) {
                if (!Set.of("3", "70").contains(message.getValue())) {
                    first.acknowledge(message);
                }
            }
            first.close();
            equal(List.of("3", "70"), take(t.consumer(Shared).enableBatchIndexAcknowledgment(true).subscribe(), 2));
            t.awaitBacklog(0);
        });

        suite.add("a cumulative acknowledgement inside a batch", t -> {
            var first = t.consumer(Exclusive).enableBatchIndexAcknowledgment(true).subscribe();
            var producer = t.batcher().create();
            send(producer, numbers(0, 5));
            send(producer, numbers(5, 10));
            first.acknowledgeCumulative(receive(first, 10).get(6));
            first.close();
            equal(numbers(7, 10), take(t.consumer(Exclusive).subscribe(), 3));
        });

        for (var type : List.of(CompressionType.LZ4, CompressionType.ZLIB, CompressionType.ZSTD, CompressionType.SNAPPY)) {
            suite.add("compression with " + type, t -> {
                var consumer = t.consumer(Exclusive).subscribe();
                var values = numbers(0, 4).stream().map(n -> n.repeat(20_000)).toList();
                send(t.batcher().compressionType(type).create(), values.subList(0, 3));
                send(t.producer().compressionType(type).create(), values.subList(3, 4));
                check(t.stats().getBytesInCounter() < 10_000, "the messages were not compressed");
                equal(values.subList(0, 3), t.admin.topics().peekMessages(t.topic(), "s", 3).stream().map(m -> new String(m.getData())).toList());
                equal(values, take(consumer, 4));
            });
        }

        for (var type : List.of(Exclusive, Shared)) {
            suite.add("chunks of interleaved producers on " + type, t -> {
                var consumers = new ArrayList<Consumer<String>>();
                while (consumers.size() < (type == Shared ? 3 : 1)) {
                    consumers.add(t.consumer(type).subscribe());
                }
                var producers = new ArrayList<Producer<String>>();
                while (producers.size() < 3) {
                    producers.add(t.producer(t.connect(SERVICE_URL)).enableChunking(true).chunkMaxMessageSize(500).create());
                }
                var values = numbers(0, 9).stream().map(n -> n.repeat(10_000)).toList();
                var receipts = values.stream().map(v -> producers.get(v.charAt(0) % 3).sendAsync(v)).toArray(CompletableFuture[]::new);
                CompletableFuture.allOf(receipts).get();
                sameItems(values, Subscriptions.collect(consumers, 9).values().stream().flatMap(List::stream).toList());
                t.awaitBacklog(0);
            });
        }

        suite.add("a message above the limit needs chunking", t -> {
            var value = "x".repeat(600_000);
            refused(InvalidMessageException.class, () -> t.producer().create().send(value));
            t.producer().enableChunking(true).create().send(value);
            equal(3L, t.stats().getMsgInCounter());
            equal(List.of(value), readAll(t.reader(MessageId.earliest).create()));
        });

        suite.add("encryption", t -> {
            var keys = KeyPairGenerator.getInstance("RSA").generateKeyPair();
            var pkcs1 = org.bouncycastle.asn1.pkcs.PrivateKeyInfo.getInstance(keys.getPrivate().getEncoded()).parsePrivateKey();
            t.admin.namespaces().setEncryptionRequiredStatus(t.ownNamespace(), true);
            var publicKey = keyUrl("PUBLIC KEY", keys.getPublic().getEncoded());
            send(t.batcher().addEncryptionKey("k").defaultCryptoKeyReader(publicKey).create(), List.of("secret", "too"));
            var privateKey = keyUrl("RSA PRIVATE KEY", pkcs1.toASN1Primitive().getEncoded());
            equal(List.of("secret", "too"), take(t.consumer(Exclusive).defaultCryptoKeyReader(privateKey).subscribe(), 2));
            var sealed = next(t.consumer(Exclusive).subscriptionName("keyless").cryptoFailureAction(ConsumerCryptoFailureAction.CONSUME).subscribe());
            equal(Set.of("k"), sealed.getEncryptionCtx().get().getKeys().keySet());
            check(!new String(sealed.getData()).contains("secret"), "the payload is in the clear");
        });
    }

    private static String keyUrl(String kind, byte[] der) {
        var pem = "-----BEGIN %s-----\n%s\n-----END %1$s-----\n".formatted(kind, Base64.getMimeEncoder().encodeToString(der));
        return "data:application/x-pem-file;base64," + Base64.getEncoder().encodeToString(pem.getBytes());
    }

    private static void routing(Suite suite) {
        suite.add("routing modes", t -> {
            t.admin.topics().createPartitionedTopic(t.topic(), 3);
            var consumer = t.consumer(Exclusive).subscribe();
            send(t.producer().messageRoutingMode(MessageRoutingMode.RoundRobinPartition).create(), numbers(0, 6));
            equal(Map.of(0, 2L, 1, 2L, 2, 2L), perPartition(receive(consumer, 6)));
            send(t.producer().messageRoutingMode(MessageRoutingMode.SinglePartition).create(), numbers(0, 6));
            equal(1, perPartition(receive(consumer, 6)).size());
            send(t.producer().messageRouter(new MessageRouter() {
                @Override
                public int choosePartition(Message<?> message, TopicMetadata topic) {
                    return topic.numPartitions() - 1;
                }
            }).create(), numbers(0, 6));
            equal(Map.of(2, 6L), perPartition(receive(consumer, 6)));
            t.producer().create().newMessage().key("customer-42").value("keyed").send();
            equal(Map.of(1, 1L), perPartition(receive(consumer, 1)));
        });

        suite.add("growing a partitioned topic under load", t -> {
            t.admin.topics().createPartitionedTopic(t.topic(), 2);
            var consumer = t.consumer(Shared).autoUpdatePartitionsInterval(1, SECONDS).subscribe();
            var producer = t.producer().autoUpdatePartitionsInterval(1, SECONDS).create();
            var sent = new ArrayList<String>();
            var used = new HashSet<Integer>();
            var growth = t.admin.topics().updatePartitionedTopicAsync(t.topic(), 5);
            eventually("all five partitions to be used", () -> {
                var values = numbers(sent.size(), sent.size() + 5);
                send(producer, values).forEach(id -> used.add(((MessageIdAdv) id).getPartitionIndex()));
                sent.addAll(values);
                return used.size() == 5;
            });
            growth.get();
            sameItems(sent, take(consumer, sent.size()));
        });
    }

    private static Map<Integer, Long> perPartition(List<Message<String>> messages) {
        return messages.stream().collect(Collectors.groupingBy(m -> ((MessageIdAdv) m.getMessageId()).getPartitionIndex(), Collectors.counting()));
    }

    private static void deduplication(Suite suite) {
        suite.acrossRestart("deduplication across a restart", before -> {
            before.admin.namespaces().setDeduplicationStatus(before.ownNamespace(), true);
            before.admin.topics().createSubscription(before.topic(), "s", MessageId.earliest);
            send(before.batcher().producerName("p").sendTimeout(0, SECONDS).create(), numbers(0, 5));
            return t -> {
                t.ownNamespace();
                var producer = t.producer().producerName("p").sendTimeout(0, SECONDS).create();
                equal(4L, producer.getLastSequenceId());
                equal(MessageId.earliest, producer.newMessage().sequenceId(3).value("again").send());
                producer.newMessage().sequenceId(5).value("5").send();
                equal(numbers(0, 6), take(t.consumer(Exclusive).subscribe(), 6));
            };
        });

        suite.add("deduplication of sends whose receipts were lost", t -> {
            t.admin.namespaces().setDeduplicationStatus(t.ownNamespace(), true);
            var relay = t.relay();
            var producer = t.producer(t.connect(relay.url())).sendTimeout(0, SECONDS).create();
            relay.dropsAnswers = true;
            numbers(0, 10).forEach(producer::sendAsync);
            eventually("the first sends", () -> t.stats().getMsgInCounter() >= 10);
            relay.cut();
            producer.send("10");
            equal(numbers(0, 11), readAll(t.reader(MessageId.earliest).create()));
        });
    }

    private static void accessModes(Suite suite) {
        suite.add("access modes", t -> {
            var shared = t.producer().create();
            refused(ProducerFencedException.class, () -> t.producer().accessMode(ProducerAccessMode.Exclusive).create());
            shared.close();
            var holder = t.producer().accessMode(ProducerAccessMode.Exclusive).create();
            refused(ProducerBusyException.class, () -> t.producer().create());
            var waiting = t.producer(t.connect(SERVICE_URL)).accessMode(ProducerAccessMode.WaitForExclusive).sendTimeout(5, SECONDS).createAsync();
            eventually("the waiting producer", () -> t.stats().getWaitingPublishers() == 1);
            holder.send("0");
            check(!waiting.isDone(), "the waiting producer did not wait");
            holder.close();
            var heir = waiting.get(PATIENCE_SECONDS, SECONDS);
            heir.send("1");
            t.producer().accessMode(ProducerAccessMode.ExclusiveWithFencing).create().send("2");
            refused(PulsarClientException.class, () -> heir.send("fenced"));
            equal(numbers(0, 3), readAll(t.reader(MessageId.earliest).create()));
        });
    }
}
