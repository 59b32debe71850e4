<?xml version="1.0" encoding="UTF-8"?>
<!-- Compiles java/ to Java 7 bytecode in ${output.directory}/classes. TestJarIsCompiledFromItsSource runs it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>jobdrop</groupId>
  <artifactId>launcher</artifactId>
  <version>0</version>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <!-- The oldest supported Hadoop, so that the launcher uses no later API. -->
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-core</artifactId>
      <version>1.2.1</version>
      <scope>provided</scope>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>

  <build>
    <directory>${output.directory}</directory>
    <sourceDirectory>java</sourceDirectory>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.16.0</version>
        <configuration>
          <compilerId>eclipse</compilerId>
          <source>1.7</source>
          <target>1.7</target>
          <proc>none</proc>
          <debuglevel>lines,source</debuglevel>
          <showWarnings>false</showWarnings>
        </configuration>
        <dependencies>
          <dependency>
            <groupId>org.codehaus.plexus</groupId>
            <artifactId>plexus-compiler-eclipse</artifactId>
            <version>2.17.0</version> <!-- as the plugin's plexus-compiler-api -->
          </dependency>
          <!-- The last release that targets 1.7. javac has not done so since JDK 20. -->
          <dependency>
            <groupId>org.eclipse.jdt</groupId>
            <artifactId>ecj</artifactId>
            <version>3.38.0</version>
          </dependency>
        </dependencies>
      </plugin>
      <!-- The compiler sees the class library of the JDK that runs it. This rejects any API that Java 7 lacks. -->
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>animal-sniffer-maven-plugin</artifactId>
        <version>1.29.1</version>
        <configuration>
          <signature>
            <groupId>org.codehaus.mojo.signature</groupId>
            <artifactId>java17</artifactId> <!-- Java 1.7 -->
            <version>1.0</version>
          </signature>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
