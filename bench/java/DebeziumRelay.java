import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Debezium's embedded engine, sending to Kafka as Debezium Server does, but with no converter in between. Its argument
 * is a file of the engine's properties; those that start with "producer." are the producer's.
 */
public class DebeziumRelay {
    static KafkaProducer<String, String> producer;

    public static void main(String[] arguments) throws Exception {
        var engine = new Properties();
        engine.load(new FileReader(arguments[0]));
        var sending = new Properties();
        for (String name : engine.stringPropertyNames())
            if (name.startsWith("producer.")) sending.put(name.substring("producer.".length()), engine.get(name));
        producer = new KafkaProducer<>(sending, new StringSerializer(), new StringSerializer());
        DebeziumEngine.create(Connect.class).using(engine).notifying(DebeziumRelay::deliver).build().run();
    }

    static void deliver(List<ChangeEvent<SourceRecord, SourceRecord>> events,
            DebeziumEngine.RecordCommitter<ChangeEvent<SourceRecord, SourceRecord>> committer)
            throws InterruptedException {
        var answers = new ArrayList<Future<RecordMetadata>>(events.size());
        for (var event : events) {
            SourceRecord change = event.value();
            var record = new ProducerRecord<>(change.topic(), (String) change.key(), (String) change.value());
            String id = change.headers().lastWithName("id").value().toString();
            record.headers().add("ce_id", id.getBytes(StandardCharsets.UTF_8));
            answers.add(producer.send(record));
        }
        producer.flush();
        try {
            for (var answer : answers) answer.get();
        } catch (java.util.concurrent.ExecutionException error) {
            throw new IllegalStateException(error);
        }
        // Events come in order, so the last one's offset covers them all.
        if (!events.isEmpty()) committer.markProcessed(events.get(events.size() - 1));
        committer.markBatchFinished();
    }
}
