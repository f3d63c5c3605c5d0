package compat;

import static compat.Kit.*;
import static java.util.concurrent.TimeUnit.*;
import static org.apache.pulsar.client.api.SubscriptionType.*;

import java.util.*;
import org.apache.pulsar.client.api.*;

/** Messages that come later, or again. */
final class Redelivery {
    /** A broker may deliver up to one tick early. */
    private static final long TICK_MILLIS = 100;

    static void addTo(Suite suite) {
        suite.add("delayed delivery", t -> {
            var shared = t.consumer(Shared).subscribe();
            var exclusive = t.consumer(Exclusive).subscriptionName("at-once").subscribe();
            var producer = t.producer().create();
            producer.newMessage().value("never").deliverAfter(1, HOURS).send();
            producer.send("now");
            long due = System.currentTimeMillis() + 1500;
            producer.newMessage().value("later").deliverAt(due).send();
            equal(List.of("now", "later"), values(receive(shared, 2)));
            check(System.currentTimeMillis() >= due - TICK_MILLIS, "it came early");
            equal(List.of("never", "now", "later"), take(exclusive, 3));
            equal(1L, t.subscription().getMsgDelayed());
        });

        suite.acrossRestart("delayed delivery across a restart", before -> {
            before.consumer(Shared).subscribe().close();
            var producer = before.producer().create();
            producer.newMessage().value("never").deliverAfter(1, HOURS).send();
            long due = System.currentTimeMillis() + 8000;
            producer.newMessage().value("later").deliverAt(due).send();
            return t -> {
                var consumer = t.consumer(Shared).subscribe();
                equal(List.of("later"), take(consumer, 1));
                check(System.currentTimeMillis() >= due - TICK_MILLIS, "it came early");
                silent(consumer);
            };
        });

        suite.acrossRestart("acknowledgements across a restart", before -> {
            var consumer = before.consumer(Shared).subscribe();
            var last = send(before.producer().create(), numbers(0, 6)).get(5);
            for (var message : receive(consumer, 6)) {
                if (Integer.parseInt(message.getValue()) % 2 == 0) {
                    consumer.acknowledge(message);
                }
            }
            return t -> {
                check(t.producer().create().send("6").compareTo(last) > 0, "ids went back");
                equal(List.of("1", "3", "5", "6"), take(t.consumer(Shared).subscribe(), 4));
            };
        });

        for (var type : SubscriptionType.values()) {
            suite.add("negative acknowledgements on " + type, t -> {
                var consumer = t.consumer(type).negativeAckRedeliveryDelay(50, MILLISECONDS).subscribe();
                send(t.producer().create(), List.of("good", "bad"));
                take(consumer, 1);
                for (int round = 0; round < 3; round++) {
                    var message = next(consumer);
                    equal(List.of("bad", type == Shared || type == Key_Shared ? round : 0), List.of(message.getValue(), message.getRedeliveryCount()));
                    consumer.negativeAcknowledge(message);
                }
            });
        }

        suite.add("acknowledgement timeout", t -> {
            var consumer = t.consumer(Shared).ackTimeout(1, SECONDS).ackTimeoutTickTime(100, MILLISECONDS).subscribe();
            t.producer().create().send("slow");
            equal(List.of(0, 1), receive(consumer, 2).stream().map(Message::getRedeliveryCount).toList());
        });

        suite.add("a consumer that leaves adds nothing to the count", t -> {
            var leaver = t.consumer(Shared).subscribe();
            t.producer().create().send("held");
            next(leaver);
            var heir = t.consumer(Shared).subscribe();
            leaver.close();
            equal(0, next(heir).getRedeliveryCount());
        });

        suite.add("dead-letter topic", t -> {
            var policy = DeadLetterPolicy.builder().maxRedeliverCount(2).initialSubscriptionName("s").build();
            var consumer = t.consumer(Shared).negativeAckRedeliveryDelay(50, MILLISECONDS).deadLetterPolicy(policy).subscribe();
            t.producer().create().newMessage().key("k").value("poison").send();
            for (int round = 0; round < 3; round++) {
                consumer.negativeAcknowledge(next(consumer));
            }
            t.awaitBacklog(0);
            var dead = next(consumer(t.client, Shared).topic(t.topic() + "-s-DLQ").subscriptionInitialPosition(SubscriptionInitialPosition.Latest).subscribe());
            equal(List.of("poison", "k", t.topic()), List.of(dead.getValue(), dead.getKey(), dead.getProperty("REAL_TOPIC")));
        });

        suite.add("retry topic", t -> {
            var consumer = t.consumer(Shared).enableRetry(true).deadLetterPolicy(DeadLetterPolicy.builder().maxRedeliverCount(2).build()).subscribe();
            t.producer().create().send("flaky");
            for (var suffix : List.of("", "-s-RETRY", "-s-RETRY")) {
                var message = next(consumer);
                equal(t.topic() + suffix, message.getTopicName());
                consumer.reconsumeLater(message, 200, MILLISECONDS);
            }
            var dead = next(consumer(t.client, Shared).topic(t.topic() + "-s-DLQ").subscribe());
            equal(List.of("flaky", "3"), List.of(dead.getValue(), dead.getProperty("RECONSUMETIMES")));
        });
    }
}
