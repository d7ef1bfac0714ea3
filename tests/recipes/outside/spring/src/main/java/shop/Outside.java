package shop;

import org.springframework.transaction.IllegalTransactionStateException;
import org.springframework.web.bind.annotation.*;

@RestController
record Outside(Outbox outbox) {
    @PostMapping("/outside")
    String enqueue() {
        try {
            outbox.enqueue("order.created", "outside", 1);
            return "accepted";
        } catch (IllegalTransactionStateException e) {
            return "refused";
        }
    }
}
