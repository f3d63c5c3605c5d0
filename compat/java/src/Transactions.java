package compat;

import static compat.Kit.*;
import static java.util.concurrent.TimeUnit.*;
import static org.apache.pulsar.client.api.SubscriptionType.*;

import java.util.*;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.api.*;
import org.apache.pulsar.client.api.PulsarClientException.TransactionConflictException;
import org.apache.pulsar.client.api.transaction.*;
import org.apache.pulsar.client.impl.MessageIdImpl;

/** Scenarios for a broker with transactionCoordinatorEnabled=true. */
final class Transactions {
    static Transaction begin(Kit t) throws Exception {
        return t.client.newTransaction().withTransactionTimeout(5, MINUTES).build().get();
    }

    static MessageId sendIn(Transaction txn, Producer<String> producer, String value) throws Exception {
        return producer.newMessage(txn).key(value.substring(0, 1)).value(value).send();
    }

    static void addTo(Suite suite) {
        addPublishing(suite);
        addAcknowledging(suite);
        addAdministration(suite);
    }

    private static void addPublishing(Suite suite) {
        for (var type : SubscriptionType.values()) {
            suite.add(type + " waits for an open transaction and skips an aborted one", t -> {
                var consumer = t.consumer(type).subscribe();
                var producer = t.producer().create();
                Transaction kept = begin(t), dropped = begin(t);
                producer.send("before");
                sendIn(dropped, producer, "d1");
                sendIn(kept, producer, "k1");
                var between = producer.send("between");
                sendIn(dropped, producer, "d2");
                equal(List.of("before"), take(consumer, 1));
                kept.commit().get();
                silent(consumer);
                dropped.abort().get();
                equal(List.of("k1", "between"), take(consumer, 2));
                silent(consumer);
                equal(0, between.compareTo(consumer.getLastMessageIds().get(0)));
                equal(7L, t.admin.topics().getInternalStats(t.topic()).numberOfEntries);
                t.awaitBacklog(0);
            });
        }
        suite.add("a commit covers partitions and batches", t -> {
            t.admin.topics().createPartitionedTopic(t.topic(), 3);
            var consumer = t.consumer(Shared).subscribe();
            var producer = t.producer().enableBatching(true).create();
            var txn = begin(t);
            numbers(0, 30).forEach(n -> producer.newMessage(txn).key(n).value(n).sendAsync());
            silent(consumer);
            txn.commit().get();
            sameItems(numbers(0, 30), take(consumer, 30));
        });
        suite.add("a reader ends before an open transaction", t -> {
            t.consumer(Exclusive).subscribe();
            var producer = t.producer().create();
            producer.send("a");
            var txn = begin(t);
            sendIn(txn, producer, "b");
            equal(List.of("a"), readAll(t.reader(MessageId.earliest).create()));
            txn.commit().get();
            var dropped = begin(t);
            sendIn(dropped, producer, "c");
            dropped.abort().get();
            equal(List.of("a", "b"), readAll(t.reader(MessageId.earliest).create()));
        });
        suite.add("a time-out aborts", t -> {
            var consumer = t.consumer(Shared).subscribe();
            var producer = t.producer().create();
            sendIn(t.client.newTransaction().withTransactionTimeout(10, SECONDS).build().get(), producer, "late");
            producer.send("plain");
            equal(List.of("plain"), take(consumer, 1));
        });
        suite.add("compaction takes only what is committed", t -> {
            t.consumer(Exclusive).subscribe();
            var producer = t.producer().create();
            Transaction kept = begin(t), dropped = begin(t);
            sendIn(kept, producer, "k1");
            sendIn(kept, producer, "j1");
            sendIn(kept, producer, "j2");
            sendIn(dropped, producer, "k2");
            kept.commit().get();
            dropped.abort().get();
            t.admin.topics().triggerCompaction(t.topic());
            eventually("compaction", () -> t.admin.topics().compactionStatus(t.topic()).status.name().equals("SUCCESS"));
            equal(List.of("k1", "j2"), readAll(t.reader(MessageId.earliest).readCompacted(true).create()));
        });
        suite.acrossRestart("an open transaction outlives the broker", t -> {
            var in = t.consumer(Shared).subscribe();
            var producer = t.producer().create();
            send(producer, List.of("a", "b"));
            var txn = begin(t);
            in.acknowledgeAsync(next(in).getMessageId(), txn).get();
            sendIn(txn, producer, "A");
            var id = txn.getTxnID();
            return later -> {
                var consumer = later.consumer(Shared).subscribe();
                equal(List.of("b"), take(consumer, 1));
                silent(consumer);
                ((org.apache.pulsar.client.impl.PulsarClientImpl) later.client).getTcClient().commit(id);
                equal(List.of("A"), take(consumer, 1));
                later.awaitBacklog(0);
            };
        });
    }

    private static void addAcknowledging(Suite suite) {
        for (var type : SubscriptionType.values()) {
            suite.add(type + " acknowledgements conflict and come back after an abort", t -> {
                var consumer = t.consumer(type).subscribe();
                send(t.producer().create(), List.of("a", "b", "c"));
                var ids = receive(consumer, 3).stream().map(Message::getMessageId).toList();
                consumer.acknowledge(ids.get(2));
                Transaction first = begin(t), second = begin(t);
                consumer.acknowledgeAsync(ids.get(0), first).get();
                consumer.acknowledgeAsync(ids.get(1), second).get();
                refused(TransactionConflictException.class, () -> consumer.acknowledgeAsync(ids.get(0), begin(t)).get());
                refused(TransactionConflictException.class, () -> consumer.acknowledgeAsync(ids.get(2), begin(t)).get());
                first.abort().get();
                var again = next(consumer);
                equal("a", again.getValue());
                equal(type == Shared || type == Key_Shared ? 1 : 0, again.getRedeliveryCount());
                silent(consumer);
                consumer.acknowledgeAsync(again.getMessageId(), second).get();
                equal(2L, t.subscription().getMsgBacklog());
                second.commit().get();
                t.awaitBacklog(0);
            });
        }
        suite.add("transactions share a batch", t -> {
            var consumer = t.consumer(Shared).enableBatchIndexAcknowledgment(true).subscribe();
            send(t.batcher().create(), List.of("a", "b", "c"));
            var ids = receive(consumer, 3).stream().map(Message::getMessageId).toList();
            Transaction first = begin(t), second = begin(t);
            consumer.acknowledgeAsync(ids.get(0), first).get();
            consumer.acknowledgeAsync(ids.get(1), second).get();
            refused(TransactionConflictException.class, () -> consumer.acknowledgeAsync(ids.get(1), begin(t)).get());
            consumer.acknowledgeAsync(ids.get(2), second).get();
            first.commit().get();
            second.abort().get();
            equal(List.of("b", "c"), values(receive(consumer, 2)));
            silent(consumer);
        });
        suite.add("one transaction at a time acknowledges cumulatively", t -> {
            var consumer = t.consumer(Exclusive).subscribe();
            send(t.producer().create(), List.of("a", "b", "c"));
            var ids = receive(consumer, 3).stream().map(Message::getMessageId).toList();
            Transaction first = begin(t), second = begin(t);
            consumer.acknowledgeCumulativeAsync(ids.get(1), first).get();
            refused(TransactionConflictException.class, () -> consumer.acknowledgeCumulativeAsync(ids.get(2), begin(t)).get());
            first.commit().get();
            t.awaitBacklog(1);
            consumer.acknowledgeCumulativeAsync(ids.get(2), second).get();
            second.abort().get();
            silent(consumer);
            consumer.redeliverUnacknowledgedMessages();
            equal(List.of("c"), take(consumer, 1));
        });
    }

    private static void addAdministration(Suite suite) {
        suite.add("the admin API shows and aborts a transaction", t -> {
            var admin = t.admin.transactions();
            var consumer = t.consumer(Exclusive).subscribe();
            var producer = t.producer().create();
            var plain = (MessageIdImpl) producer.send("a");
            equal("NoSnapshot", admin.getTransactionBufferStats(t.topic()).state);
            var txn = begin(t);
            var id = txn.getTxnID();
            var own = (MessageIdImpl) sendIn(txn, producer, "b");
            consumer.acknowledgeAsync(next(consumer).getMessageId(), txn).get();

            var metadata = admin.getTransactionMetadata(id);
            equal(List.of(id.toString(), "OPEN", 300_000L), List.of(metadata.txnId, metadata.status, metadata.timeoutAt));
            equal(own.getLedgerId() + ":" + own.getEntryId(), metadata.producedPartitions.get(t.topic()).startPosition);
            equal(Set.of("s"), metadata.ackedPartitions.get(t.topic()).keySet());
            eventually("it is slow", () -> admin.getSlowTransactions(1, MILLISECONDS).containsKey(id.toString()));
            equal(Map.of(), admin.getSlowTransactions(1, HOURS));
            var buffer = admin.getTransactionBufferStats(t.topic());
            equal(List.of("Ready", plain.getLedgerId() + ":" + plain.getEntryId(), 1L), List.of(buffer.state, buffer.maxReadPosition, buffer.ongoingTxnSize));
            equal(1L, admin.getPendingAckStats(t.topic(), "s").ongoingTxnSize);
            equal("PendingAck", admin.getPositionStatsInPendingAck(t.topic(), "s", plain.getLedgerId(), plain.getEntryId(), null).state.name());
            equal("Ready", admin.getCoordinatorStatsById(0).state);
            equal(List.of(SERVICE_URL), admin.listTransactionCoordinators().stream().map(c -> c.getBrokerServiceUrl()).toList());
            equal(List.of("a"), peek(t, TransactionIsolationLevel.READ_COMMITTED, 1));
            equal(List.of("a", "b"), peek(t, TransactionIsolationLevel.READ_UNCOMMITTED, 2));

            admin.abortTransaction(id);
            refused(PulsarAdminException.NotFoundException.class, () -> admin.getTransactionMetadata(id));
            refused(TransactionCoordinatorClientException.TransactionNotFoundException.class, () -> txn.commit().get());
            equal(true, admin.getTransactionInBufferStats(id, t.topic()).aborted);
            equal(1L, admin.getTransactionBufferStats(t.topic()).totalAbortedTransactions);
            equal(1L, ((org.apache.pulsar.common.policies.data.stats.TopicStatsImpl) t.stats()).abortedTxnCount);
            equal("a", next(consumer).getValue());
        });
    }

    private static List<String> peek(Kit t, TransactionIsolationLevel level, int count) throws Exception {
        return t.admin.topics().peekMessages(t.topic(), "s", count, false, level).stream().map(m -> new String(m.getData())).toList();
    }
}
