package bench;

import static java.nio.file.StandardOpenOption.APPEND;

import com.zaxxer.hikari.HikariDataSource;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import javax.sql.DataSource;
import org.bson.Document;
import org.springframework.batch.core.BatchStatus;
import org.springframework.batch.core.configuration.support.MapJobRegistry;
import org.springframework.batch.core.job.Job;
import org.springframework.batch.core.job.builder.FlowBuilder;
import org.springframework.batch.core.job.builder.JobBuilder;
import org.springframework.batch.core.job.flow.Flow;
import org.springframework.batch.core.job.parameters.JobParametersBuilder;
import org.springframework.batch.core.launch.support.TaskExecutorJobOperator;
import org.springframework.batch.core.repository.JobRepository;
import org.springframework.batch.core.repository.support.JdbcJobRepositoryFactoryBean;
import org.springframework.batch.core.step.Step;
import org.springframework.batch.core.step.StepExecution;
import org.springframework.batch.core.step.builder.StepBuilder;
import org.springframework.batch.infrastructure.item.ItemReader;
import org.springframework.batch.infrastructure.item.ItemWriter;
import org.springframework.batch.infrastructure.repeat.RepeatStatus;
import org.springframework.core.io.ClassPathResource;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.jdbc.datasource.init.ResourceDatabasePopulator;
import org.springframework.jdbc.support.JdbcTransactionManager;

/**
 * usage: Main JOB SOURCE OUTPUT ROWS CHUNK THREADS, with `-` for the table `tx`.
 *
 * <p>JDBC_URL names the database of the job repository and of that table. Prints the seconds from
 * the first step's start to the job's end.
 *
 * <p>Each thread runs a step of its own on a range of the records, as a partition would. A step's
 * own task executor would share out only the processor, and these jobs have none.
 */
public record Main(
    String kind, String source, String output, JobRepository repository, JdbcTransactionManager transactions) {

  private static final String UPSERT = """
       ON CONFLICT (id) DO UPDATE SET account = excluded.account, name = excluded.name,
       amount = excluded.amount, currency = excluded.currency, booked_at = excluded.booked_at,
       status = excluded.status, memo = excluded.memo""".replace('\n', ' ');

  public static void main(String[] arguments) throws Exception {
    long rows = Long.parseLong(arguments[3]);
    int chunk = Integer.parseInt(arguments[4]);
    int threads = (int) Math.min(rows, Integer.parseInt(arguments[5]));
    var database = new HikariDataSource();
    database.setJdbcUrl(System.getenv("JDBC_URL"));
    database.setMaximumPoolSize(threads + 2);
    var transactions = new JdbcTransactionManager(database);
    var repository = repository(database, database.getJdbcUrl().split(":")[1], transactions);

    var shares = new ArrayList<Share>();
    for (int index = 0; index < threads; index++) {
      int from = (int) (rows * index / threads);
      int to = (int) (rows * (index + 1) / threads);
      shares.add(new Share(index, from, to - from, chunk, database));
    }
    var job = new Main(arguments[0], arguments[1], arguments[2], repository, transactions).job(shares);
    var operator = new TaskExecutorJobOperator();
    operator.setJobRepository(repository);
    operator.setJobRegistry(new MapJobRegistry());
    operator.afterPropertiesSet();
    var parameters = new JobParametersBuilder().addLong("run", System.currentTimeMillis());

    var execution = operator.start(job, parameters.toJobParameters());
    if (execution.getStatus() != BatchStatus.COMPLETED) {
      execution.getAllFailureExceptions().forEach(System.err::println);
      System.exit(1);
    }
    var start = execution.getStepExecutions().stream().map(StepExecution::getStartTime).sorted().findFirst();
    System.out.println(Duration.between(start.orElseThrow(), execution.getEndTime()).toNanos() / 1e9);
    System.exit(0);
  }

  private static JobRepository repository(DataSource database, String dialect, JdbcTransactionManager transactions)
      throws Exception {
    var schema = new ResourceDatabasePopulator(
        new ClassPathResource("org/springframework/batch/core/schema-drop-" + dialect + ".sql"),
        new ClassPathResource("org/springframework/batch/core/schema-" + dialect + ".sql"));
    schema.setIgnoreFailedDrops(true);
    schema.execute(database);
    var factory = new JdbcJobRepositoryFactoryBean();
    factory.setDataSource(database);
    factory.setTransactionManager(transactions);
    factory.afterPropertiesSet();
    return factory.getObject();
  }

  private Job job(List<Share> shares) throws Exception {
    var flows = new Flow[shares.size()];
    for (var share : shares) {
      flows[share.index()] = new FlowBuilder<Flow>("flow" + share.index()).start(step(share)).build();
    }
    var all = new FlowBuilder<Flow>("all").split(new SimpleAsyncTaskExecutor()).add(flows).build();
    var job = new JobBuilder(kind, repository).start(all);
    return (output.equals("-") || shares.size() == 1 ? job : job.next(join(shares))).end().build();
  }

  private Step step(Share share) throws Exception {
    return switch (kind) {
      case "flat" -> step(share, share.fixed(source), share.file(output, Transaction.COLUMNS, Transaction::toCsv));
      case "paging" -> step(share, share.pages(), share.file(output, Transaction.COLUMNS, Transaction::toCsv));
      case "mongodb" -> step(share, share.documents(source), share.<Document>file(output, null, Document::toJson));
      case "insert" -> step(share, share.csv(source), share.table(""));
      case "upsert" -> step(share, share.csv(source), share.table(" " + UPSERT));
      default -> throw new IllegalArgumentException("unknown job " + kind);
    };
  }

  private <T> Step step(Share share, ItemReader<T> reader, ItemWriter<T> writer) {
    return new StepBuilder("share" + share.index(), repository).<T, T>chunk(share.chunk())
        .transactionManager(transactions).reader(reader).writer(writer).build();
  }

  private Step join(List<Share> shares) {
    return new StepBuilder("join", repository).tasklet((contribution, context) -> {
      try (var whole = FileChannel.open(Path.of(output), APPEND)) {
        for (var share : shares.subList(1, shares.size())) {
          var path = Path.of(share.part(output));
          try (var part = FileChannel.open(path)) {
            for (long done = 0; done < part.size(); ) {
              done += part.transferTo(done, part.size() - done, whole);
            }
          }
          Files.delete(path);
        }
        whole.force(false);
      }
      return RepeatStatus.FINISHED;
    }, transactions).build();
  }
}
