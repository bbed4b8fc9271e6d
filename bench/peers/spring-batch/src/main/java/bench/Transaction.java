package bench;

import java.math.BigDecimal;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import org.springframework.batch.infrastructure.item.file.transform.FieldSet;

/** Mapped by position: the bean wrappers, which use reflection, are slower. */
record Transaction(
    long id, String account, String name, BigDecimal amount, String currency,
    LocalDateTime bookedAt, String status, String memo) {

  static final String COLUMNS = "id,account,name,amount,currency,booked_at,status,memo";
  private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss");

  static Transaction fromFields(FieldSet fields) {
    return new Transaction(
        Long.parseLong(fields.readString(0)), fields.readString(1), fields.readString(2),
        new BigDecimal(fields.readString(3)), fields.readString(4),
        LocalDateTime.parse(fields.readString(5), TIME), fields.readString(6), fields.readString(7));
  }

  static Transaction fromRow(ResultSet row, int number) throws SQLException {
    return new Transaction(
        row.getLong(1), row.getString(2), row.getString(3), row.getBigDecimal(4), row.getString(5),
        row.getObject(6, LocalDateTime.class), row.getString(7), row.getString(8));
  }

  void bind(PreparedStatement statement) throws SQLException {
    statement.setLong(1, id);
    statement.setString(2, account);
    statement.setString(3, name);
    statement.setBigDecimal(4, amount);
    statement.setString(5, currency);
    statement.setObject(6, bookedAt);
    statement.setString(7, status);
    statement.setString(8, memo);
  }

  String toCsv() {
    return id + "," + quoted(account) + "," + quoted(name) + "," + amount.toPlainString() + ","
        + quoted(currency) + "," + TIME.format(bookedAt) + "," + quoted(status) + "," + quoted(memo);
  }

  private static String quoted(String text) {
    boolean plain = text.indexOf(',') < 0 && text.indexOf('"') < 0 && text.indexOf('\n') < 0;
    return plain ? text : '"' + text.replace("\"", "\"\"") + '"';
  }
}
