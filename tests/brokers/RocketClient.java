import com.alibaba.fastjson2.JSON;
import com.alibaba.fastjson2.JSONObject;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeSet;
import java.util.UUID;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.remoting.protocol.RequestCode;
import org.apache.rocketmq.remoting.protocol.ResponseCode;
import org.apache.rocketmq.remoting.protocol.body.UserInfo;
import org.apache.rocketmq.remoting.protocol.header.namesrv.GetRouteInfoRequestHeader;
import org.apache.rocketmq.remoting.protocol.route.BrokerData;
import org.apache.rocketmq.remoting.protocol.route.TopicRouteData;

/** Answers each line of JSON with one. Arguments: the name servers, then an access key and a secret key if needed. */
@SuppressWarnings("deprecation")
public class RocketClient {
    static final long TIMEOUT_MS = 60_000;

    final DefaultMQPullConsumer consumer;
    final DefaultMQProducer producer;
    final MQClientAPIImpl api;

    RocketClient(String[] arguments) throws Exception {
        RPCHook login =
                arguments.length > 1 ? new AclClientRPCHook(new SessionCredentials(arguments[1], arguments[2])) : null;
        consumer = new DefaultMQPullConsumer("reader", login);
        consumer.setNamesrvAddr(arguments[0]);
        consumer.setMqClientApiTimeout((int) TIMEOUT_MS);
        consumer.start();
        producer = new DefaultMQProducer("writer", login);
        producer.setNamesrvAddr(arguments[0]);
        producer.setSendMsgTimeout((int) TIMEOUT_MS);
        producer.start();
        api = producer.getDefaultMQProducerImpl().getMqClientFactory().getMQClientAPIImpl();
    }

    public static void main(String[] arguments) throws Exception {
        PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        RocketClient client = null;
        for (String line; (line = commands.readLine()) != null; ) {
            try {
                client = client != null ? client : new RocketClient(arguments);
                answers.println(JSON.toJSONString(Map.of("result", client.run(JSON.parseObject(line)))));
            } catch (Exception error) {
                answers.println(JSON.toJSONString(Map.of("error", error.toString())));
            }
        }
        System.exit(0);
    }

    Object run(JSONObject command) throws Exception {
        String topic = command.getString("topic");
        return switch (command.getString("command")) {
            case "create" -> create(topic, command);
            case "listing" -> listing(topic, command.getString("address"));
            case "fix_order" -> {
                api.putKVConfigValue("ORDER_TOPIC_CONFIG", topic, command.getString("queues"), TIMEOUT_MS);
                yield true;
            }
            case "add_user" -> addUser(command);
            case "configure" -> configure(command);
            case "read" -> read(topic, command.getString("tags"));
            case "count" -> count(topic);
            case "queues" -> queues(topic).stream().map(RocketClient::describe).toList();
            case "queue_of" -> describe(queueOf(queues(topic), command.getString("key")));
            case "find_by_key" -> producer.queryMessage(topic, command.getString("key"), 32, 0, Long.MAX_VALUE)
                    .getMessageList().stream().map(MessageExt::getMsgId).toList();
            case "find_by_id" -> producer.viewMessage(topic, command.getString("id")).getKeys();
            case "publish" -> publish(topic, command);
            default -> throw new IllegalArgumentException("no such command");
        };
    }

    static List<Object> describe(MessageQueue queue) {
        return List.of(queue.getBrokerName(), queue.getQueueId());
    }

    static MessageQueue queueOf(List<MessageQueue> queues, String key) {
        return new SelectMessageQueueByHash().select(queues, null, key);
    }

    boolean create(String topic, JSONObject command) throws Exception {
        int queues = command.getIntValue("queues");
        TopicConfig config = new TopicConfig(topic, queues, queues, command.getIntValue("permissions"));
        api.createTopic(command.getString("address"), "TBW102", config, TIMEOUT_MS);
        return true;
    }

    /** As one name server has it. */
    Map<String, List<Integer>> listing(String topic, String address) throws Exception {
        GetRouteInfoRequestHeader header = new GetRouteInfoRequestHeader();
        header.setTopic(topic);
        RemotingCommand request = RemotingCommand.createRequestCommand(RequestCode.GET_ROUTEINFO_BY_TOPIC, header);
        RemotingCommand reply = api.getRemotingClient().invokeSync(address, request, TIMEOUT_MS);
        Map<String, List<Integer>> listing = new HashMap<>();
        if (reply.getCode() == ResponseCode.SUCCESS) {
            TopicRouteData.decode(reply.getBody(), TopicRouteData.class).getQueueDatas().forEach(
                    each -> listing.put(each.getBrokerName(), List.of(each.getWriteQueueNums(), each.getPerm())));
        }
        return listing;
    }

    /** One that has no permissions. */
    boolean addUser(JSONObject command) throws Exception {
        UserInfo user = UserInfo.of(command.getString("name"), command.getString("password"), "Normal");
        api.createUser(command.getString("address"), user, TIMEOUT_MS);
        return true;
    }

    /** Returns what the settings were. */
    Properties configure(JSONObject command) throws Exception {
        Properties wanted = new Properties();
        command.getJSONObject("settings").forEach((name, value) -> wanted.put(name, value.toString()));
        Properties earlier = api.getBrokerConfig(command.getString("address"), TIMEOUT_MS);
        earlier.keySet().retainAll(wanted.keySet());
        api.updateBrokerConfig(command.getString("address"), wanted, TIMEOUT_MS);
        return earlier;
    }

    /** A broker puts messages in their queues only after it has confirmed them. */
    List<MessageQueue> settledQueues(String topic) throws Exception {
        List<MessageQueue> queues = queues(topic);
        if (queues.isEmpty()) {
            return queues;
        }
        for (BrokerData broker : api.getTopicRouteInfoFromNameServer(topic, TIMEOUT_MS).getBrokerDatas()) {
            while (!isSettled(broker.selectBrokerAddr())) {
                Thread.sleep(5);
            }
        }
        return queues;
    }

    boolean isSettled(String address) throws Exception {
        try {
            return api.getBrokerRuntimeInfo(address, TIMEOUT_MS).getTable().get("dispatchBehindBytes").equals("0");
        } catch (MQBrokerException error) {
            // Just after its start, a broker has too few samples to report on itself.
            if (!error.getErrorMessage().contains("NoSuchElementException")) {
                throw error;
            }
            return false;
        }
    }

    List<MessageQueue> queues(String topic) throws Exception {
        try {
            return new ArrayList<>(new TreeSet<>(MQClientInstance.topicRouteData2TopicSubscribeInfo(
                    topic, api.getTopicRouteInfoFromNameServer(topic, TIMEOUT_MS))));
        } catch (MQClientException error) {
            if (error.getResponseCode() != ResponseCode.TOPIC_NOT_EXIST) {
                throw error;
            }
            return List.of();
        }
    }

    List<Object> read(String topic, String tags) throws Exception {
        List<Object> messages = new ArrayList<>();
        for (MessageQueue queue : settledQueues(topic)) {
            PullResult pulled = consumer.pull(queue, tags, 0, 1000, TIMEOUT_MS);
            while (pulled.getPullStatus() == PullStatus.FOUND || pulled.getPullStatus() == PullStatus.NO_MATCHED_MSG) {
                List<MessageExt> found =
                        pulled.getPullStatus() == PullStatus.FOUND ? pulled.getMsgFoundList() : List.of();
                for (MessageExt message : found) {
                    messages.add(Map.of("id", message.getMsgId(), "broker", queue.getBrokerName(),
                            "queue", queue.getQueueId(), "body", Base64.getEncoder().encodeToString(message.getBody()),
                            "properties", message.getProperties()));
                }
                pulled = consumer.pull(queue, tags, pulled.getNextBeginOffset(), 1000, TIMEOUT_MS);
            }
        }
        return messages;
    }

    long count(String topic) throws Exception {
        long count = 0;
        for (MessageQueue queue : settledQueues(topic)) {
            count += consumer.maxOffset(queue);
        }
        return count;
    }

    /** With the properties that outboxd gives a message. */
    static Message message(String topic, String tag, String key, byte[] payload, long number) {
        Message message = new Message(topic, tag, key, payload);
        String id = new UUID(0x0190000000007000L, number).toString();
        message.getProperties().putAll(Map.of("__SHARDINGKEY", key, "ce_specversion", "1.0", "ce_id", id,
                "ce_source", "urn:outboxd:0123456789abcdef", "ce_type", tag, "ce_subject", key,
                "ce_time", Instant.now().toString(), "content-type", "application/json", "idempotency-key", id));
        return message;
    }

    /** Sends batches without waiting, a limited number at a time. Returns the seconds until all were confirmed. */
    double publish(String topic, JSONObject command) throws Exception {
        int count = command.getIntValue("count");
        int keys = command.getIntValue("keys");
        int batchSize = command.getIntValue("batch");
        int inFlight = command.getIntValue("in_flight");
        String tag = command.getString("tag");
        byte[] payload = command.getString("payload").getBytes(StandardCharsets.UTF_8);
        List<MessageQueue> queues = producer.fetchPublishMessageQueues(topic);
        Map<MessageQueue, List<Message>> batches = new HashMap<>();
        Semaphore room = new Semaphore(inFlight);
        AtomicReference<Object> failure = new AtomicReference<>();
        SendCallback confirm = new SendCallback() {
            public void onSuccess(SendResult result) {
                if (result.getSendStatus() != SendStatus.SEND_OK) {
                    failure.set(result);
                }
                room.release();
            }

            public void onException(Throwable error) {
                failure.set(error);
                room.release();
            }
        };

        long started = System.nanoTime();
        for (int number = 0; number < count; number++) {
            String key = "order-" + number % keys;
            MessageQueue queue = queueOf(queues, key);
            List<Message> batch = batches.computeIfAbsent(queue, unused -> new ArrayList<>(batchSize));
            batch.add(message(topic, tag, key, payload, number));
            if (batch.size() == batchSize) {
                room.acquire();
                producer.send(batches.remove(queue), queue, confirm);
            }
        }
        for (Map.Entry<MessageQueue, List<Message>> rest : batches.entrySet()) {
            room.acquire();
            producer.send(rest.getValue(), rest.getKey(), confirm);
        }
        room.acquire(inFlight);
        if (failure.get() != null) {
            throw new IllegalStateException("a batch was not confirmed: " + failure.get());
        }
        return (System.nanoTime() - started) / 1e9;
    }
}
