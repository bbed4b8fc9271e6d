<?xml version="1.0" encoding="UTF-8"?>
<!-- sprag run examples/jakarta/load-payments.xml
     Loads payments.csv into payments.db, skips its one bad line, and prints a sum for each account. -->
<job id="load-payments" xmlns="https://jakarta.ee/xml/ns/jakartaee" version="2.0">
  <properties>
    <property name="url" value="#{jobParameters['url']}?:jdbc:sqlite:payments.db;"/>
  </properties>

  <step id="create" next="load">
    <batchlet ref="jdbcBatchlet">
      <properties>
        <property name="url" value="#{jobProperties['url']}"/>
        <property name="sqls" value="DROP TABLE IF EXISTS payments;
            CREATE TABLE payments (id INTEGER PRIMARY KEY, account TEXT, amount DECIMAL(12, 2), due DATE)"/>
      </properties>
    </batchlet>
  </step>

  <step id="load" next="report">
    <chunk item-count="1000" skip-limit="10">
      <reader ref="csvItemReader">
        <properties>
          <property name="resource" value="#{jobParameters['input']}?:payments.csv;"/>
          <property name="beanType" value="com.example.Payment"/>
          <property name="cellProcessors"
              value="ParseInt; NotNull, Strlen(4); ParseBigDecimal('en_US'); Optional, ParseDate('dd.MM.yyyy')"/>
        </properties>
      </reader>
      <writer ref="jdbcItemWriter">
        <properties>
          <property name="url" value="#{jobProperties['url']}"/>
          <property name="sql" value="INSERT INTO payments (id, account, amount, due) VALUES (?, ?, ?, ?)"/>
          <property name="beanType" value="com.example.Payment"/>
        </properties>
      </writer>
      <skippable-exception-classes>
        <include class="org.supercsv.exception.SuperCsvException"/>
      </skippable-exception-classes>
    </chunk>
  </step>

  <step id="report">
    <chunk>
      <reader ref="jdbcItemReader">
        <properties>
          <property name="url" value="#{jobProperties['url']}"/>
          <property name="sql" value="SELECT account, sum(amount) AS total FROM payments GROUP BY account"/>
          <property name="beanType" value="java.util.Map"/>
          <property name="columnTypes" value="String, BigDecimal"/>
          <property name="sprag.key" value="account"/>
        </properties>
      </reader>
      <writer ref="mockItemWriter"/>
    </chunk>
  </step>
</job>
