package compat;

import static compat.Kit.*;
import static java.util.concurrent.TimeUnit.*;
import static org.apache.pulsar.client.api.SubscriptionType.*;

import java.util.*;
import org.apache.pulsar.client.api.*;
import org.apache.pulsar.client.admin.PulsarAdminException.*;
import org.apache.pulsar.common.policies.data.*;

/** The Java steps of the documented walkthroughs. */
final class Walkthroughs {
    public static class Order {
        public String id;
        public int quantity;
    }

    static void addTo(Suite suite) {
        suite.add("walkthrough 2: a keyed JSON message", t -> {
            var topic = "persistent://trade-order/transaction/order-events";
            refused(NotFoundException.class, () -> t.admin.namespaces().createNamespace("trade-order/transaction"));
            t.admin.tenants().createTenant("trade-order", new TenantInfoImpl(Set.of("admin"), Set.of("standalone")));
            refused(NotFoundException.class, () -> t.admin.topics().createNonPartitionedTopic(topic));
            t.admin.namespaces().createNamespace("trade-order/transaction");
            t.admin.topics().createNonPartitionedTopic(topic);
            equal(List.of(topic), t.admin.topics().getList("trade-order/transaction"));

            var order = new Order();
            order.id = "order-1";
            order.quantity = 3;
            var id = t.client.newProducer(Schema.JSON(Order.class)).topic(topic).create().newMessage().key(order.id).value(order).send();
            var message = next(t.client.newConsumer(Schema.JSON(Order.class)).topic(topic).subscriptionName("s")
                    .subscriptionInitialPosition(SubscriptionInitialPosition.Earliest).subscribe());
            equal(List.of(id, "order-1", 3), List.of(message.getMessageId(), message.getKey(), message.getValue().quantity));
        });

        suite.add("walkthrough 4: partitioned topics", t -> {
            var topics = t.admin.topics();
            t.admin.namespaces().setAutoTopicCreation(t.ownNamespace(),
                    AutoTopicCreationOverride.builder().allowAutoTopicCreation(true).topicType("partitioned").defaultNumPartitions(5).build());
            t.producer().topic(t.topic() + "-first-use").create();
            equal(5, topics.getPartitionedTopicMetadata(t.topic() + "-first-use").partitions);
            topics.createNonPartitionedTopic(t.topic() + "-plain");
            refused(ConflictException.class, () -> topics.createPartitionedTopic(t.topic() + "-plain", 3));

            refused(NotFoundException.class, () -> topics.getPartitionedTopicMetadata(t.topic()));
            topics.createPartitionedTopic(t.topic(), 3);
            equal(3, topics.getPartitionedTopicMetadata(t.topic()).partitions);
            send(t.producer().producerName("my-test-producer").create(), numbers(0, 6));
            for (int partition = 0; partition < 3; partition++) {
                var stats = topics.getStats(t.topic() + "-partition-" + partition);
                equal(List.of(2L, "my-test-producer"), List.of(stats.getMsgInCounter(), stats.getPublishers().get(0).getProducerName()));
            }
        });
    }
}
