package compat;

import static compat.Kit.*;
import static java.util.concurrent.TimeUnit.*;
import static org.apache.pulsar.client.api.SubscriptionType.*;

import java.util.*;
import org.apache.pulsar.client.api.*;
import org.apache.pulsar.client.admin.LongRunningProcessStatus.Status;

/** Reading from a place, and the compacted view. */
final class Readers {
    static void addTo(Suite suite) {
        for (var batched : List.of(false, true)) {
            var suffix = batched ? " in batches" : "";

            suite.add("readers" + suffix, t -> {
                check(!t.reader(MessageId.earliest).create().hasMessageAvailable(), "an empty topic has a message");
                var ids = fill(t, batched);
                equal(numbers(0, 9), readAll(t.reader(MessageId.earliest).create()));
                equal(numbers(5, 9), readAll(t.reader(ids.get(4)).create()));
                equal(numbers(4, 9), readAll(t.reader(ids.get(4)).startMessageIdInclusive().create()));
                equal(numbers(8, 9), readAll(t.reader(MessageId.latest).startMessageIdInclusive().create()));
                equal(numbers(0, 9), readAll(t.client.newReader(Schema.STRING).topic(t.topic()).startMessageFromRollbackDuration(1, HOURS).create()));
                var tail = t.reader(MessageId.latest).create();
                equal(List.of(), readAll(tail));
                t.producer().create().send("9");
                equal("9", tail.readNext(PATIENCE_SECONDS, SECONDS).getValue());
            });

            suite.add("seek by id and last message id" + suffix, t -> {
                var consumer = t.consumer(Exclusive).startMessageIdInclusive().subscribe();
                var ids = fill(t, batched);
                take(consumer, 9);
                equal(0, ids.get(8).compareTo(consumer.getLastMessageIds().get(0)));
                consumer.seek(ids.get(4));
                equal(numbers(4, 9), values(receive(consumer, 5)));
                consumer.seek(MessageId.earliest);
                equal(numbers(0, 9), values(receive(consumer, 9)));
                consumer.seek(MessageId.latest);
                t.awaitBacklog(0);
            });

            suite.add("compaction" + suffix, t -> {
                var producer = (batched ? t.batcher().compressionType(CompressionType.LZ4) : t.producer()).create();
                for (var pair : List.of("a=1", "b=2", "a=3", "c=4", "b=5", "c=")) {
                    producer.newMessage().key(pair.substring(0, 1)).value(pair.substring(2)).sendAsync();
                }
                producer.flush();
                compact(t);
                equal(List.of("3", "5"), readAll(t.reader(MessageId.earliest).readCompacted(true).create()));
                t.producer().create().newMessage().key("a").value("6").send();
                equal(List.of("3", "5", "6"), take(t.consumer(Failover).readCompacted(true).subscribe(), 3));
                equal(7, readAll(t.reader(MessageId.earliest).create()).size());
                compact(t);
                equal(List.of("5", "6"), readAll(t.reader(MessageId.earliest).readCompacted(true).create()));
            });
        }

        suite.add("seek by time", t -> {
            var consumer = t.consumer(Shared).subscribe();
            var producer = t.producer().create();
            send(producer, numbers(0, 3));
            long time = receive(consumer, 3).get(2).getPublishTime() + 1;
            eventually("the clock", () -> System.currentTimeMillis() >= time);
            send(producer, numbers(3, 6));
            take(consumer, 3);
            consumer.seek(time);
            equal(numbers(3, 6), take(consumer, 3));
            var reader = t.reader(MessageId.latest).create();
            reader.seek(time);
            equal(numbers(3, 6), readAll(reader));
            reader.close();
            eventually("the reader to leave nothing", () -> t.admin.topics().getSubscriptions(t.topic()).equals(List.of("s")));
        });

        suite.add("a reader goes on after an unload", t -> {
            fill(t, true);
            var reader = t.reader(MessageId.earliest).receiverQueueSize(1).create();
            for (var value : numbers(0, 9)) {
                equal(value, reader.readNext(PATIENCE_SECONDS, SECONDS).getValue());
                if (value.equals("3")) {
                    t.admin.topics().unload(t.topic());
                }
            }
        });

        suite.acrossRestart("table view", before -> {
            before.admin.topics().createPartitionedTopic(before.topic(), 2);
            var producer = before.producer().create();
            for (var pair : List.of("a=1", "b=2", "a=3", "c=4")) {
                producer.newMessage().key(pair.substring(0, 1)).value(pair.substring(2)).send();
            }
            producer.newMessage().key("b").value(null).send();
            before.admin.topics().triggerCompaction(before.topic());
            awaitCompaction(before, before.topic() + "-partition-0");
            awaitCompaction(before, before.topic() + "-partition-1");
            return t -> {
                var view = t.client.newTableView(Schema.STRING).topic(t.topic()).create();
                equal(Map.of("a", "3", "c", "4").entrySet(), view.entrySet());
                var writer = t.producer().create();
                writer.newMessage().key("a").value(null).send();
                writer.newMessage().key("d").value("5").send();
                view.refresh();
                equal(Map.of("c", "4", "d", "5").entrySet(), view.entrySet());
            };
        });
    }

    /** Sends 0 to 8, three at a time. */
    private static List<MessageId> fill(Kit t, boolean batched) throws Exception {
        var ids = new ArrayList<MessageId>();
        try (var producer = (batched ? t.batcher() : t.producer()).create()) {
            while (ids.size() < 9) {
                ids.addAll(send(producer, numbers(ids.size(), ids.size() + 3)));
            }
        }
        return ids;
    }

    private static void compact(Kit t) throws Exception {
        t.admin.topics().triggerCompaction(t.topic());
        awaitCompaction(t, t.topic());
    }

    private static void awaitCompaction(Kit t, String topic) throws Exception {
        eventually("the compaction", () -> t.admin.topics().compactionStatus(topic).status == Status.SUCCESS);
    }
}
