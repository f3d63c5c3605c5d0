import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.ArrayList;
import java.util.List;
import org.apache.pulsar.client.api.Consumer;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.ProducerBuilder;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.api.PulsarClientException;
import org.apache.pulsar.client.api.Schema;
import org.apache.pulsar.client.api.SubscriptionType;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The controls, as an application on Pulsar's Java client meets them. No test sleeps, and all share one broker. */
@Timeout(60)
class ControlsTest {
    private PulsarClient client;

    @BeforeEach
    void connectToACleanBroker() throws Exception {
        TestBroker.control("reset");
        client = PulsarClient.builder().serviceUrl(TestBroker.SERVICE_URL).build();
    }

    @AfterEach
    void disconnect() throws Exception {
        client.close();
    }

    private Consumer<String> subscribe(String topic) throws Exception {
        return client.newConsumer(Schema.STRING)
                .topic(topic)
                .subscriptionName("audit")
                .subscriptionType(SubscriptionType.Shared)
                .subscribe();
    }

    private ProducerBuilder<String> producer(String topic) {
        return client.newProducer(Schema.STRING).topic(topic);
    }

    private List<String> stored(String topic) throws Exception {
        var values = new ArrayList<String>();
        try (var reader = client.newReader(Schema.STRING).topic(topic).startMessageId(MessageId.earliest).create()) {
            while (reader.hasMessageAvailable()) {
                values.add(reader.readNext().getValue());
            }
        }
        return values;
    }

    @Test
    void aDelayOf24Hours() throws Exception {
        var consumer = subscribe("orders");
        var producer = producer("orders").create();
        producer.newMessage().value("tomorrow").deliverAfter(24, HOURS).send();
        TestBroker.control("advance?length=23h");
        producer.send("today");
        assertEquals("today", consumer.receive().getValue());
        TestBroker.control("advance?length=1h");
        assertEquals("tomorrow", consumer.receive().getValue());
    }

    @Test
    void aTtl() throws Exception {
        var producer = producer("public/expiring/offers").create();
        producer.send("stale");
        TestBroker.control("advance?length=45m");
        producer.send("fresh");
        TestBroker.control("advance?length=45m");
        assertEquals("fresh", subscribe("public/expiring/offers").receive().getValue());
    }

    @Test
    void aRedeliveryAfterADroppedConnection() throws Exception {
        var consumer = subscribe("orders");
        producer("orders").create().send("open");
        var first = consumer.receive();
        TestBroker.control("drop-connections?topic=orders");
        assertEquals(first.getMessageId(), consumer.receive().getMessageId());
    }

    /** The receipt of the next send shows the client the gap, on which it connects and sends both again. */
    @ParameterizedTest
    @CsvSource({"public/default/orders, pay end pay end", "public/deduplicated/orders, pay end"})
    void aLostReceipt(String topic, String expected) throws Exception {
        var consumer = subscribe(topic);
        var producer = producer(topic).create();
        TestBroker.control("lose-receipts?count=1&topic=" + topic);
        var sent = producer.sendAsync("pay");
        assertEquals("pay", consumer.receive().getValue());
        assertFalse(sent.isDone());
        producer.send("end");
        sent.get();
        assertEquals(expected, String.join(" ", stored(topic)));
    }

    @Test
    void aSendThatTimesOutMayBeStored() throws Exception {
        var producer = producer("orders").sendTimeout(500, MILLISECONDS).create();
        TestBroker.control("delay-receipts?length=1h");
        assertThrows(PulsarClientException.TimeoutException.class, () -> producer.send("slow"));
        assertEquals(List.of("slow"), stored("orders"));
    }

    @Test
    void aFailedPublishIsNotStored() throws Exception {
        var producer = producer("orders").create();
        TestBroker.control("fail-publishes?count=1");
        assertThrows(PulsarClientException.ProducerBlockedQuotaExceededException.class, () -> producer.send("refused"));
        producer.send("kept");
        assertEquals(List.of("kept"), stored("orders"));
    }
}
