import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import java.time.Instant;
import java.util.Date;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentNavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.Semaphore;

/**
 * Publishes what outboxd would, from memory, with streamed confirms, and prints the messages a second.
 * Arguments: URL EXCHANGE WARM_UP_EXCHANGE TOPIC PAYLOAD COUNT KEYS
 */
public class RabbitPublisher {
    static final int UNCONFIRMED = 5000;
    static final int WARM_UP = 30_000;

    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(arguments[0]);
        int count = Integer.parseInt(arguments[5]);
        int keys = Integer.parseInt(arguments[6]);
        try (Connection connection = factory.newConnection()) {
            publish(connection, arguments[2], false, arguments[3], arguments[4].getBytes(), WARM_UP, keys);
            long started = System.nanoTime();
            publish(connection, arguments[1], true, arguments[3], arguments[4].getBytes(), count, keys);
            System.out.println(count * 1e9 / (System.nanoTime() - started));
        }
    }

    static void publish(Connection connection, String exchange, boolean mandatory, String topic, byte[] payload,
            int count, int keys) throws Exception {
        Channel channel = connection.createChannel();
        channel.confirmSelect();
        Semaphore room = new Semaphore(UNCONFIRMED);
        ConcurrentNavigableMap<Long, Boolean> open = new ConcurrentSkipListMap<>();
        channel.addConfirmListener((tag, multiple) -> {
            Map<Long, Boolean> confirmed = open.subMap(multiple ? 0 : tag, true, tag, true);
            int size = confirmed.size();
            confirmed.clear();
            room.release(size);
        }, (tag, multiple) -> Runtime.getRuntime().halt(1));

        Instant now = Instant.now();
        String time = now.toString();
        for (int n = 0; n < count; n++) {
            String id = new UUID(now.toEpochMilli(), n).toString();
            Map<String, Object> headers = Map.of("cloudEvents_specversion", "1.0", "cloudEvents_id", id,
                    "cloudEvents_source", "urn:outboxd:0000000000000000", "cloudEvents_type", topic,
                    "cloudEvents_subject", "order-" + n % keys, "cloudEvents_time", time, "idempotency-key", id);
            AMQP.BasicProperties properties = new AMQP.BasicProperties.Builder().deliveryMode(2).messageId(id)
                    .contentType("application/json").timestamp(Date.from(now)).headers(headers).build();
            room.acquire();
            open.put(channel.getNextPublishSeqNo(), true);
            channel.basicPublish(exchange, topic, mandatory, properties, payload);
        }
        channel.waitForConfirmsOrDie(120_000);
    }
}
