package shop;

import com.standardwebhooks.Webhook;
import com.standardwebhooks.exceptions.WebhookVerificationException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.http.HttpHeaders;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.bind.annotation.*;
import tools.jackson.databind.json.JsonMapper;

/** The consumer. Any exception that it does not catch is a 500, which the relay retries. */
@RestController
public class Shipping {
    private final JdbcTemplate jdbc;
    private final TransactionTemplate transaction;
    private final Inbox inbox;
    private final JsonMapper json;
    private final Webhook webhook;

    public Shipping(JdbcTemplate jdbc, TransactionTemplate transaction, Inbox inbox, JsonMapper json,
            @Value("${webhook.secret}") String secret) throws Exception {
        this.jdbc = jdbc;
        this.transaction = transaction;
        this.inbox = inbox;
        this.json = json;
        this.webhook = new Webhook(secret);
    }

    @PostMapping("/shipping")
    public ResponseEntity<String> receive(@RequestHeader HttpHeaders headers, @RequestHeader("webhook-id") String id,
            @RequestHeader("idempotency-key") String key, @RequestBody byte[] body) {
        try {
            Map<String, List<String>> fields = new HashMap<>();
            headers.forEach(fields::put);
            webhook.verify(new String(body, StandardCharsets.UTF_8), fields);
            boolean first = transaction.execute(status -> shipOnce(id, key.replace("\"", ""), body));
            return ResponseEntity.status(first ? 201 : 200).build();
        } catch (WebhookVerificationException e) {
            return ResponseEntity.status(401).body("bad signature");
        } catch (Inbox.Conflict e) {
            return ResponseEntity.status(409).body("the key was used for another payload");
        } catch (DataIntegrityViolationException e) {
            return ResponseEntity.status(422).body("the shipment breaks a constraint");
        }
    }

    private boolean shipOnce(String id, String key, byte[] body) {
        boolean first = inbox.claim("shipping", id, body) && (key.equals(id) || inbox.claim("shipping", key, body));
        if (first) {
            Order order = json.readValue(body, Order.class);
            jdbc.update("INSERT INTO shipments (order_id, quantity) VALUES (?, ?)", order.id(), order.quantity());
        }
        return first;
    }
}
