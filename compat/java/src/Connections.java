package compat;

import static compat.Kit.*;
import static java.util.concurrent.TimeUnit.*;
import static org.apache.pulsar.client.api.SubscriptionType.*;

import java.util.*;
import org.apache.pulsar.client.api.*;
import org.apache.pulsar.client.api.PulsarClientException.*;

/** Lookups, and connections that end. */
final class Connections {
    static void addTo(Suite suite) {
        suite.add("keep-alive drops a silent client and keeps an idle one", t -> {
            var idle = t.producer().create();
            var relay = t.relay();
            var silent = consumer(t.connect(relay.url()), Exclusive).topic(t.topic()).subscribe();
            idle.send("held");
            next(silent);
            relay.dropsRequests = true;
            eventually("the silent consumer to go", () -> t.subscription().getConsumers().isEmpty());
            equal(0L, idle.getLastDisconnectedTimestamp());
            equal(List.of("held"), take(t.consumer(Exclusive).subscribe(), 1));
        });

        suite.add("a client that vanishes frees its name and its slot", t -> {
            var relay = t.relay();
            var vanishing = t.connect(relay.url());
            t.producer(vanishing).producerName("one").create().send("held");
            next(consumer(vanishing, Exclusive).topic(t.topic()).subscribe());
            refused(ProducerBusyException.class, () -> t.producer().producerName("one").create());
            refused(ConsumerBusyException.class, () -> t.consumer(Exclusive).subscribe());
            relay.close();
            eventually("both to go", () -> t.stats().getPublishers().isEmpty() && t.subscription().getConsumers().isEmpty());
            t.producer().producerName("one").create().send("new");
            equal(List.of("held", "new"), take(t.consumer(Exclusive).subscribe(), 2));
        });

        suite.add("lookup over HTTP", t -> {
            var overHttp = t.connect(ADMIN_URL);
            t.admin.topics().createPartitionedTopic(t.topic(), 2);
            send(t.producer(overHttp).create(), numbers(0, 4));
            var consumer = overHttp.newConsumer(Schema.AUTO_CONSUME()).topicsPattern(t.topic() + ".*").subscriptionName("s")
                    .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).subscribe();
            sameItems(numbers(0, 4), take(consumer, 4).stream().map(value -> (String) value.getNativeObject()).toList());
        });

        suite.add("a remapped port", t -> {
            var relay = t.relay();
            var value = "x".repeat(50_000);
            t.producer(t.connect(relay.url())).create().send(value);
            check(relay.bytesToBroker.get() > value.length(), "the message went round the mapped port");
            equal(List.of(value), readAll(t.reader(MessageId.earliest).create()));
        });

        suite.add("unload", t -> {
            var consumer = t.consumer(Exclusive).subscribe();
            var producer = t.producer().create();
            send(producer, numbers(0, 4));
            consumer.acknowledgeCumulative(receive(consumer, 4).get(1));
            t.admin.topics().unload(t.topic());
            send(producer, numbers(4, 6));
            equal(numbers(2, 6), take(consumer, 4));
            check(producer.getLastDisconnectedTimestamp() > 0, "the producer stayed connected");
        });

        suite.add("termination", t -> {
            var consumer = t.consumer(Exclusive).subscribe();
            var producer = t.producer().create();
            var ids = send(producer, numbers(0, 3));
            equal(ids.get(2), t.admin.topics().terminateTopic(t.topic()));
            refused(TopicTerminatedException.class, () -> producer.send("late"));
            refused(TopicTerminatedException.class, () -> t.producer().create());
            check(!consumer.hasReachedEndOfTopic(), "the end came before the acknowledgements");
            equal(numbers(0, 3), take(consumer, 3));
            eventually("the end of the topic", consumer::hasReachedEndOfTopic);
        });

        suite.add("a stuck consumer holds up no other", t -> {
            t.consumer(Exclusive).subscriptionName("stuck").receiverQueueSize(2).subscribe();
            var lively = t.consumer(Exclusive).subscribe();
            send(t.producer().create(), numbers(0, 300));
            equal(numbers(0, 300), values(receive(lively, 300)));
            equal(2L, t.stats().getSubscriptions().get("stuck").getMsgOutCounter());
        });

        suite.add("a non-persistent topic", t -> {
            var topic = "non-" + t.topic();
            var producer = t.producer().topic(topic).create();
            producer.send("unheard");
            var consumer = consumer(t.client, Shared).topic(topic).subscribe();
            eventually("permits", () -> t.admin.topics().getStats(topic).getSubscriptions().get("s").getConsumers().get(0).getAvailablePermits() > 0);
            send(producer, numbers(0, 3));
            equal(numbers(0, 3), values(receive(consumer, 3)));
        });
    }
}
