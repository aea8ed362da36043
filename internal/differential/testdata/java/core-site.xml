<?xml version="1.0"?>
<configuration>
  <property><name>hadoop.tmp.dir</name><value>${user.dir}/tmp</value></property>
</configuration>
