<job id="from-xml" xmlns="https://jakarta.ee/xml/ns/jakartaee" version="2.0">
  <step id="convert">
    <chunk item-count="#{jobParameters['rows']}">
      <reader ref="csvItemReader">
        <properties>
          <property name="resource" value="#{jobParameters['input']}"/>
          <property name="beanType" value="java.util.Map"/>
          <property name="cellProcessors" value="ParseLong; null; null; ParseBigDecimal; null; null; null; null"/>
        </properties>
      </reader>
      <writer ref="jsonItemWriter">
        <properties>
          <property name="resource" value="#{jobParameters['output']}"/>
        </properties>
      </writer>
    </chunk>
  </step>
</job>
