<?xml version="1.0" encoding="UTF-8"?>
<!-- sprag run examples/jakarta/partitions.xml
     Converts each half of payments.csv to a JSON file, side by side. It uses the namespace of JSR-352. -->
<job id="partitions" xmlns="http://xmlns.jcp.org/xml/ns/javaee" version="1.0">
  <step id="convert">
    <chunk>
      <reader ref="csvItemReader">
        <properties>
          <property name="resource" value="payments.csv"/>
          <property name="beanType" value="java.util.Map"/>
          <property name="start" value="#{partitionPlan['start']}"/>
          <property name="end" value="#{partitionPlan['end']}"/>
        </properties>
      </reader>
      <writer ref="jsonItemWriter">
        <properties>
          <property name="resource" value="payments-from-#{partitionPlan['start']}.json"/>
          <property name="writeMode" value="overwrite"/>
        </properties>
      </writer>
    </chunk>
    <partition>
      <plan partitions="2">
        <properties partition="0">
          <property name="start" value="1"/>
          <property name="end" value="2"/>
        </properties>
        <properties partition="1">
          <property name="start" value="3"/>
        </properties>
      </plan>
    </partition>
  </step>
</job>
