import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.LongAdder;
import javax.sql.XAConnection;
import javax.transaction.xa.XAResource;

import jakarta.transaction.TransactionManager;

/**
 * Transfers between two databases under an embedded Narayana, as fast as they go. Each client keeps its own connections
 * and prepared statements, so it pays for no pool. Prints the transfers in the measured time, and those in all.
 *
 * <p>Arguments: JDBC_URL JDBC_URL CLIENTS ACCOUNTS WARM_UP_MS MEASURE_MS
 */
public final class XaTransfers {
    private static final LongAdder COMMITTED = new LongAdder();
    private static volatile boolean stopping;

    private record Branch(XAResource resource, PreparedStatement statement) {
        static Branch open(String url, String sql) throws SQLException {
            XAConnection xa;
            if (url.startsWith("jdbc:postgresql:")) {
                var source = new org.postgresql.xa.PGXADataSource();
                source.setUrl(url);
                xa = source.getXAConnection();
            } else {
                xa = new org.mariadb.jdbc.MariaDbDataSource(url).getXAConnection();
            }
            Connection connection = xa.getConnection();
            return new Branch(xa.getXAResource(), connection.prepareStatement(sql));
        }

        void run(TransactionManager manager, int accounts) throws Exception {
            manager.getTransaction().enlistResource(resource);
            statement.setLong(1, 1);
            statement.setInt(2, ThreadLocalRandom.current().nextInt(accounts));
            if (statement.executeUpdate() != 1) {
                throw new IllegalStateException("no such account");
            }
        }
    }

    private static void transferUntilStopped(String walletUrl, String fundUrl, int accounts) {
        try {
            TransactionManager manager = com.arjuna.ats.jta.TransactionManager.transactionManager();
            Branch debit = Branch.open(walletUrl, "UPDATE account SET amount = amount - ? WHERE id = ?");
            Branch credit = Branch.open(fundUrl, "UPDATE account SET amount = amount + ? WHERE id = ?");
            while (!stopping) {
                manager.begin();
                debit.run(manager, accounts);
                credit.run(manager, accounts);
                manager.commit();
                COMMITTED.increment();
            }
        } catch (Exception failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        int accounts = Integer.parseInt(arguments[3]);
        Thread[] clients = new Thread[Integer.parseInt(arguments[2])];
        for (int i = 0; i < clients.length; i++) {
            clients[i] = new Thread(() -> transferUntilStopped(arguments[0], arguments[1], accounts));
            clients[i].start();
        }
        Thread.sleep(Long.parseLong(arguments[4]));
        long before = COMMITTED.sum();
        Thread.sleep(Long.parseLong(arguments[5]));
        long measured = COMMITTED.sum() - before;
        stopping = true;
        for (Thread client : clients) {
            client.join();
        }
        System.out.println(measured + " " + COMMITTED.sum());
        Runtime.getRuntime().halt(0);
    }
}
