package compat;

import static compat.Kit.*;
import static java.util.concurrent.TimeUnit.*;
import static org.apache.pulsar.client.api.SubscriptionType.*;

import java.util.*;
import org.apache.pulsar.client.api.*;
import com.google.protobuf.StringValue;
import com.google.protobuf.Timestamp;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.client.api.PulsarClientException.IncompatibleSchemaException;
import org.apache.pulsar.client.api.schema.GenericRecord;
import org.apache.pulsar.common.policies.data.SchemaCompatibilityStrategy;
import org.apache.pulsar.common.schema.*;

/** The schema registry. */
final class Schemas {
    private static final String A = "{'name':'a','type':'int'}", WIDER_A = "{'name':'a','type':'long'}", TEXT_A = "{'name':'a','type':'string'}";
    private static final String B = "{'name':'b','type':'int'}", OPTIONAL_B = "{'name':'b','type':'int','default':0}";

    /** The fields of a topic's versions so far, of the next one, and the strategies that take it. */
    private record Evolution(List<String> history, String next, String acceptedBy) {}

    private static final List<Evolution> EVOLUTIONS = List.of(
            new Evolution(List.of(A), A + "," + OPTIONAL_B, "BACKWARD FORWARD FULL FULL_TRANSITIVE"),
            new Evolution(List.of(A), A + "," + B, "FORWARD"),
            new Evolution(List.of(A + "," + B), A, "BACKWARD"),
            new Evolution(List.of(A), WIDER_A, "BACKWARD"),
            new Evolution(List.of(A), TEXT_A, ""),
            new Evolution(List.of(A, A + "," + OPTIONAL_B), A + "," + B, "BACKWARD FORWARD FULL"));

    public static class Old {
        public String name;
    }

    public static class New {
        public String name;
        public Integer age;
    }

    static void addTo(Suite suite) {
        for (var strategy : List.of("BACKWARD", "FORWARD", "FULL", "FULL_TRANSITIVE")) {
            suite.add("schema compatibility " + strategy, t -> {
                t.admin.namespaces().setSchemaCompatibilityStrategy(t.ownNamespace(), SchemaCompatibilityStrategy.valueOf(strategy));
                for (var type : List.of(SchemaType.AVRO, SchemaType.JSON, SchemaType.PROTOBUF)) {
                    for (var evolution : EVOLUTIONS) {
                        var topic = t.topic() + type + EVOLUTIONS.indexOf(evolution);
                        boolean want = List.of(evolution.acceptedBy.split(" ")).contains(strategy);
                        check(accepts(t, topic, type, evolution) == want, type + " " + evolution + (want ? " was refused" : " was accepted"));
                    }
                }
            });
        }

        suite.acrossRestart("Avro versions", before -> {
            var old = new Old();
            old.name = "old";
            before.client.newProducer(Schema.AVRO(Old.class)).topic(before.topic()).create().send(old);
            refused(IncompatibleSchemaException.class, () -> before.client.newProducer(Schema.JSON(Old.class)).topic(before.topic()).create());
            refused(IncompatibleSchemaException.class, () -> before.consumer(Exclusive).subscribe());
            return t -> {
                var definition = Schema.AVRO(New.class).getSchemaInfo().getSchemaDefinition().replace("New", "Old");
                var schema = Schema.generic(SchemaInfo.builder().name("").type(SchemaType.AVRO).schema(definition.getBytes()).build());
                var record = schema.newRecordBuilder().set("name", "new").set("age", 7).build();
                t.client.newProducer(Schema.AVRO(Old.class)).topic(t.topic()).create().newMessage(schema).value(record).send();
                equal(2, t.admin.schemas().getAllSchemas(t.topic()).size());
                var reader = t.client.newReader(Schema.AUTO_CONSUME()).topic(t.topic()).startMessageId(MessageId.earliest).create();
                GenericRecord first = reader.readNext(PATIENCE_SECONDS, SECONDS).getValue(), second = reader.readNext(PATIENCE_SECONDS, SECONDS).getValue();
                equal(List.of(1, "old", 7), List.of(first.getFields().size(), first.getField("name"), second.getField("age")));
            };
        });

        for (var isNative : List.of(false, true)) {
            suite.add(isNative ? "native Protobuf" : "Protobuf", t -> {
                var schema = isNative ? Schema.PROTOBUF_NATIVE(Timestamp.class) : Schema.PROTOBUF(Timestamp.class);
                var consumer = t.client.newConsumer(schema).topic(t.topic()).subscriptionName("s").subscribe();
                var value = Timestamp.newBuilder().setSeconds(42).build();
                t.client.newProducer(schema).topic(t.topic()).create().send(value);
                equal(List.of(value), take(consumer, 1));
                var other = isNative ? Schema.PROTOBUF_NATIVE(StringValue.class) : Schema.PROTOBUF_NATIVE(Timestamp.class);
                refused(IncompatibleSchemaException.class, () -> t.client.newProducer(other).topic(t.topic()).create());
            });
        }

        for (var encoding : KeyValueEncodingType.values()) {
            suite.add("a key-value schema, " + encoding, t -> {
                var schema = Schema.KeyValue(Schema.INT32, Schema.STRING, encoding);
                t.client.newProducer(schema).topic(t.topic()).create().send(new KeyValue<>(7, "seven"));
                equal(schema.getSchemaInfo().getSchemaDefinition(), t.admin.schemas().getSchemaInfo(t.topic()).getSchemaDefinition());
                var reader = t.client.newReader(Schema.AUTO_CONSUME()).topic(t.topic()).startMessageId(MessageId.earliest).create();
                equal(new KeyValue<>(7, "seven"), reader.readNext(PATIENCE_SECONDS, SECONDS).getValue().getNativeObject());
                var other = Schema.KeyValue(Schema.JSON(Old.class), Schema.STRING, encoding);
                refused(IncompatibleSchemaException.class, () -> t.client.newProducer(other).topic(t.topic()).create());
            });
        }

        suite.add("schemas by the admin library", t -> {
            var schemas = t.admin.schemas();
            t.admin.namespaces().setIsAllowAutoUpdateSchema(t.ownNamespace(), false);
            t.admin.namespaces().setSchemaValidationEnforced(t.namespace, true);
            t.admin.topics().createNonPartitionedTopic(t.topic());
            refused(IncompatibleSchemaException.class, () -> t.producer().create());
            refused(PulsarAdminException.NotFoundException.class, () -> schemas.getSchemaInfo(t.topic()));
            SchemaInfo first = record(SchemaType.AVRO, A), second = record(SchemaType.AVRO, A + "," + OPTIONAL_B);
            schemas.createSchema(t.topic(), first);
            check(schemas.testCompatibility(t.topic(), second).isCompatibility(), "a field with a default is incompatible");
            schemas.createSchema(t.topic(), second);
            equal(List.of(0L, 1L), List.of(schemas.getVersionBySchema(t.topic(), first), schemas.getSchemaInfoWithVersion(t.topic()).getVersion()));
            equal(first.getSchemaDefinition(), schemas.getSchemaInfo(t.topic(), 0).getSchemaDefinition());
            refused(IncompatibleSchemaException.class, () -> t.client.newProducer().topic(t.topic()).create());
            schemas.deleteSchema(t.topic());
            refused(PulsarAdminException.NotFoundException.class, () -> schemas.getSchemaInfo(t.topic()));
        });
    }

    private static SchemaInfo record(SchemaType type, String fields) {
        var definition = ("{'type':'record','name':'R','fields':[" + fields + "]}").replace('\'', '"');
        return SchemaInfo.builder().name("R").type(type).schema(definition.getBytes()).properties(Map.of()).build();
    }

    private static boolean accepts(Kit t, String topic, SchemaType type, Evolution evolution) throws Exception {
        for (var fields : evolution.history) {
            t.admin.schemas().createSchema(topic, record(type, fields));
        }
        try {
            t.admin.schemas().createSchema(topic, record(type, evolution.next));
            return true;
        } catch (PulsarAdminException.ConflictException incompatible) {
            return false;
        }
    }
}
