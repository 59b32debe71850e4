<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>jobdrop</groupId>
  <artifactId>sandbox</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
{{- range .}}
    <dependency>
      <groupId>{{index . 0}}</groupId>
      <artifactId>{{index . 1}}</artifactId>
      <version>{{index . 2}}</version>
    </dependency>
{{- end}}
  </dependencies>
</project>
