package shop;

import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.*;

/** The producer. */
@RestController
public class Orders {
    private final JdbcTemplate jdbc;
    private final Outbox outbox;

    public Orders(JdbcTemplate jdbc, Outbox outbox) {
        this.jdbc = jdbc;
        this.outbox = outbox;
    }

    @PostMapping("/orders")
    @ResponseStatus(HttpStatus.CREATED)
    @Transactional(rollbackFor = Exception.class) // By default, a checked exception commits.
    public void place(@RequestBody Order order) {
        jdbc.update("INSERT INTO orders (id, quantity) VALUES (?, ?)", order.id(), order.quantity());
        outbox.enqueue("order.created", order.id(), order);
        jdbc.update("UPDATE stock SET items = items - ?", order.quantity());
    }
}
