-- The business tables of the recipes, for PostgreSQL and MySQL alike.
CREATE TABLE orders (id VARCHAR(64) PRIMARY KEY, quantity INTEGER NOT NULL);
CREATE TABLE shipments (order_id VARCHAR(64) PRIMARY KEY, quantity INTEGER NOT NULL);
CREATE TABLE stock (id INTEGER PRIMARY KEY, items INTEGER NOT NULL CHECK (items >= 0));
INSERT INTO stock VALUES (1, 100);
