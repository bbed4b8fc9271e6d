package bench;

import com.mongodb.client.MongoClients;
import java.net.URI;
import java.text.NumberFormat;
import java.text.SimpleDateFormat;
import java.util.Map;
import javax.sql.DataSource;
import org.bson.Document;
import org.springframework.batch.infrastructure.item.ItemReader;
import org.springframework.batch.infrastructure.item.ItemWriter;
import org.springframework.batch.infrastructure.item.data.builder.MongoCursorItemReaderBuilder;
import org.springframework.batch.infrastructure.item.database.Order;
import org.springframework.batch.infrastructure.item.database.builder.JdbcBatchItemWriterBuilder;
import org.springframework.batch.infrastructure.item.database.builder.JdbcPagingItemReaderBuilder;
import org.springframework.batch.infrastructure.item.file.builder.FlatFileItemReaderBuilder;
import org.springframework.batch.infrastructure.item.file.builder.FlatFileItemWriterBuilder;
import org.springframework.batch.infrastructure.item.file.transform.AbstractLineTokenizer;
import org.springframework.batch.infrastructure.item.file.transform.DefaultFieldSetFactory;
import org.springframework.batch.infrastructure.item.file.transform.DelimitedLineTokenizer;
import org.springframework.batch.infrastructure.item.file.transform.FixedLengthTokenizer;
import org.springframework.batch.infrastructure.item.file.transform.LineAggregator;
import org.springframework.batch.infrastructure.item.file.transform.Range;
import org.springframework.core.io.FileSystemResource;
import org.springframework.data.domain.Sort;
import org.springframework.data.mongodb.core.MongoTemplate;
import org.springframework.data.mongodb.core.query.Query;

/** The readers and writers of one thread, which passes over `skip` records and takes `count`. */
record Share(int index, int skip, int count, int chunk, DataSource database) {
  private static final int[] WIDTHS = {10, 14, 20, 10, 3, 19, 9, 40};

  ItemReader<Transaction> csv(String path) {
    return lines(path, 1, new DelimitedLineTokenizer());
  }

  ItemReader<Transaction> fixed(String path) {
    var ranges = new Range[WIDTHS.length];
    for (int field = 0, end = 0; field < WIDTHS.length; end += WIDTHS[field++]) {
      ranges[field] = new Range(end + 1, end + WIDTHS[field]);
    }
    var tokenizer = new FixedLengthTokenizer();
    tokenizer.setColumns(ranges);
    return lines(path, 0, tokenizer);
  }

  private ItemReader<Transaction> lines(String path, int headers, AbstractLineTokenizer tokenizer) {
    // Otherwise each line gets formats of its own.
    tokenizer.setFieldSetFactory(new DefaultFieldSetFactory(new SimpleDateFormat(), NumberFormat.getInstance()));
    return new FlatFileItemReaderBuilder<Transaction>()
        .name("lines").resource(new FileSystemResource(path)).encoding("UTF-8")
        .linesToSkip(headers + skip).maxItemCount(count)
        .lineTokenizer(tokenizer).fieldSetMapper(Transaction::fromFields).build();
  }

  ItemReader<Transaction> pages() throws Exception {
    var reader = new JdbcPagingItemReaderBuilder<Transaction>()
        .name("pages").dataSource(database).selectClause(Transaction.COLUMNS).fromClause("tx")
        .whereClause("id > " + skip + " AND id <= " + (skip + count))
        .sortKeys(Map.of("id", Order.ASCENDING)).pageSize(chunk)
        .rowMapper(Transaction::fromRow).build();
    reader.afterPropertiesSet();
    return reader;
  }

  ItemReader<Document> documents(String url) {
    var template = new MongoTemplate(MongoClients.create(url), URI.create(url).getPath().substring(1));
    return new MongoCursorItemReaderBuilder<Document>()
        .name("documents").template(template).collection("tx").targetType(Document.class)
        .query(new Query().with(Sort.by("_id")).skip(skip).limit(count).cursorBatchSize(chunk))
        .sorts(Map.of("_id", Sort.Direction.ASC)).batchSize(chunk).limit(count).build();
  }

  ItemWriter<Transaction> table(String onConflict) {
    var writer = new JdbcBatchItemWriterBuilder<Transaction>()
        .dataSource(database).sql("INSERT INTO tx VALUES (?, ?, ?, ?, ?, ?, ?, ?)" + onConflict)
        .itemPreparedStatementSetter(Transaction::bind).assertUpdates(false).build();
    writer.afterPropertiesSet();
    return writer;
  }

  /** Where this share's lines go. Those of the later shares are appended to the first's at the end. */
  String part(String path) {
    return index == 0 ? path : path + "." + index;
  }

  <T> ItemWriter<T> file(String path, String header, LineAggregator<T> line) {
    var writer = new FlatFileItemWriterBuilder<T>()
        .name("file").resource(new FileSystemResource(part(path))).encoding("UTF-8")
        .forceSync(true).lineAggregator(line);
    if (index == 0 && header != null) {
      writer.headerCallback(out -> out.write(header));
    }
    return writer.build();
  }
}
