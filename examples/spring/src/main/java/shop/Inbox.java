package shop;

import org.springframework.dao.DuplicateKeyException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;

@Component
public class Inbox {
    public static class Conflict extends RuntimeException {}

    private final JdbcTemplate jdbc;

    public Inbox(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    /** True for a first delivery, false for a duplicate. Throws Conflict if the key came with another payload. */
    @Transactional(propagation = Propagation.MANDATORY)
    public boolean claim(String consumer, String key, byte[] payload) {
        try {
            jdbc.update("INSERT INTO outbox_inbox (consumer, idempotency_key, payload_hash)"
                    + " VALUES (?, ?, UNHEX(SHA2(?, 256)))", consumer, key, payload);
            return true;
        } catch (DuplicateKeyException taken) {
            // Without the lock, REPEATABLE READ could miss the row.
            boolean same = jdbc.queryForObject("SELECT payload_hash = UNHEX(SHA2(?, 256)) FROM outbox_inbox"
                    + " WHERE consumer = ? AND idempotency_key = ? LOCK IN SHARE MODE",
                    Boolean.class, payload, consumer, key);
            if (!same) {
                throw new Conflict();
            }
            return false;
        }
    }
}
