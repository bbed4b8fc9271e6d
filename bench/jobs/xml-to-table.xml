<job id="from-xml" xmlns="https://jakarta.ee/xml/ns/jakartaee" version="2.0">
  <step id="load">
    <chunk item-count="#{jobParameters['rows']}">
      <reader ref="csvItemReader">
        <properties>
          <property name="resource" value="#{jobParameters['input']}"/>
          <property name="beanType" value="java.util.Map"/>
        </properties>
      </reader>
      <writer ref="jdbcItemWriter">
        <properties>
          <property name="url" value="#{jobParameters['db']}"/>
          <property name="beanType" value="java.util.Map"/>
          <property name="sql" value="INSERT INTO tx (id, account, name, amount, currency, booked_at, status, memo)
              VALUES (?, ?, ?, ?, ?, ?, ?, ?)"/>
        </properties>
      </writer>
    </chunk>
  </step>
</job>
