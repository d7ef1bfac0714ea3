import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.InvalidReplicationFactorException;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.*;

/**
 * Kafka's own client, for kafka.py. A command is a line of words; its answer is some lines and then "ok" or "failed".
 * A record is "key,value,name,value,...", each in base64, or "-" for null.
 */
public class KafkaClient {
    static Map<String, Object> settings;
    static Admin admin;

    public static void main(String[] arguments) throws Exception {
        settings = Map.of("bootstrap.servers", arguments[0], "reconnect.backoff.max.ms", "200");
        admin = Admin.create(settings);
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            var words = List.of(line.split(" "));
            var answer = new StringBuilder();
            try {
                run(words.get(0), words.get(1), words.subList(2, words.size()), answer);
                System.out.println(answer + "ok");
            } catch (Exception error) {
                System.out.println("failed " + error.toString().replace('\n', ' '));
            }
        }
        System.exit(0);
    }

    static void run(String command, String name, List<String> rest, StringBuilder answer) throws Exception {
        switch (command) {
            case "create" -> {
                var topic = new NewTopic(name, Integer.parseInt(rest.get(0)), (short) 1).configs(new HashMap<>());
                for (int i = 1; i < rest.size(); i += 2) topic.configs().put(rest.get(i), rest.get(i + 1));
                // A broker that was frozen for longer than its session is fenced until its next heartbeat.
                await(InvalidReplicationFactorException.class, () -> admin.createTopics(List.of(topic)).all().get());
                // It learns of a topic a little after the controller has made it.
                await(KafkaException.class, () -> count(name));
            }
            case "alter" -> {
                var change = new AlterConfigOp(new ConfigEntry(rest.get(0), rest.get(1)), AlterConfigOp.OpType.SET);
                var topic = new ConfigResource(ConfigResource.Type.TOPIC, name);
                admin.incrementalAlterConfigs(Map.of(topic, List.of(change))).all().get();
            }
            case "committed" -> admin.listConsumerGroupOffsets(name).partitionsToOffsetAndMetadata().get()
                    .values().forEach(offset -> answer.append(offset.offset()).append('\n'));
            case "producers" -> admin.describeProducers(List.of(new TopicPartition(name, 0))).all().get()
                    .values().forEach(state -> answer.append(state.activeProducers().size()).append('\n'));
            case "truncate" -> admin.deleteRecords(Map.of(
                    new TopicPartition(name, 0), RecordsToDelete.beforeOffset(Long.parseLong(rest.get(0))))).all().get();
            case "write" -> write(name, rest.get(0), rest.subList(1, rest.size()));
            case "read" -> read(name, record -> print(record, answer));
            case "count" -> answer.append(count(name)).append('\n');
            case "survey" -> survey(name, Integer.parseInt(rest.get(0)), answer);
            default -> throw new IllegalArgumentException(command);
        }
    }

    static void write(String topic, String compression, List<String> records) throws Exception {
        var own = new HashMap<>(settings);
        own.putAll(Map.of("compression.type", compression, "max.request.size", "30000000"));
        try (var producer = new KafkaProducer<>(own, new ByteArraySerializer(), new ByteArraySerializer())) {
            var answers = new ArrayList<Future<RecordMetadata>>();
            for (String text : records) {
                String[] parts = text.split(",", -1);
                var record = new ProducerRecord<>(topic, decode(parts[0]), decode(parts[1]));
                for (int i = 2; i < parts.length; i += 2)
                    record.headers().add(new String(decode(parts[i]), StandardCharsets.UTF_8), decode(parts[i + 1]));
                answers.add(producer.send(record));
            }
            for (var each : answers) each.get();
        }
    }

    /** A line: the partition, a space and the record. */
    static void print(ConsumerRecord<byte[], byte[]> record, StringBuilder answer) {
        answer.append(record.partition() + " " + encode(record.key()) + "," + encode(record.value()));
        for (Header header : record.headers())
            answer.append("," + encode(header.key().getBytes(StandardCharsets.UTF_8)) + "," + encode(header.value()));
        answer.append('\n');
    }

    /** The number of different ids whose value has that size, and the milliseconds that all records span. */
    static void survey(String topic, int bytes, StringBuilder answer) {
        var ids = new HashSet<String>();
        var times = new LongSummaryStatistics();
        read(topic, record -> {
            times.accept(record.timestamp());
            if (record.value().length == bytes) ids.add(encode(record.headers().lastHeader("ce_id").value()));
        });
        answer.append(ids.size() + "\n" + (times.getMax() - times.getMin()) + "\n");
    }

    /** Until the broker no longer refuses the call for that reason. */
    static void await(Class<? extends Exception> refusal, Callable<?> call) throws Exception {
        for (int tries = 1; ; tries++) {
            try {
                call.call();
                return;
            } catch (ExecutionException error) {
                if (tries == 2000 || !refusal.isInstance(error.getCause())) throw error;
                Thread.sleep(20);
            }
        }
    }

    static long count(String topic) throws Exception {
        var wanted = new HashMap<TopicPartition, OffsetSpec>();
        for (var each : admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions())
            wanted.put(new TopicPartition(topic, each.partition()), OffsetSpec.latest());
        return admin.listOffsets(wanted).all().get().values().stream().mapToLong(end -> end.offset()).sum();
    }

    static void read(String topic, java.util.function.Consumer<ConsumerRecord<byte[], byte[]>> take) {
        var own = new HashMap<>(settings);
        own.put("fetch.max.wait.ms", "10");
        try (var consumer = new KafkaConsumer<>(own, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            var partitions =
                    consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
            if (partitions.isEmpty()) return;
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p)))
                consumer.poll(Duration.ofMillis(100)).forEach(take);
        }
    }

    static byte[] decode(String text) {
        return text.equals("-") ? null : Base64.getDecoder().decode(text);
    }

    static String encode(byte[] bytes) {
        return bytes == null ? "-" : Base64.getEncoder().encodeToString(bytes);
    }
}
