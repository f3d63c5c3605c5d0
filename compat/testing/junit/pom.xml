<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId>
  <artifactId>controls</artifactId>
  <version>1</version>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <!-- Pulsar's own pom names these, but everything comes from Maven's default repository. -->
  <repositories>
    <repository><id>confluent</id><url>file:///none</url><releases><enabled>false</enabled></releases><snapshots><enabled>false</enabled></snapshots></repository>
    <repository><id>maven.restlet.org</id><url>file:///none</url><releases><enabled>false</enabled></releases><snapshots><enabled>false</enabled></snapshots></repository>
    <repository><id>apache.snapshots</id><url>file:///none</url><releases><enabled>false</enabled></releases><snapshots><enabled>false</enabled></snapshots></repository>
  </repositories>

  <dependencies>
    <dependency><groupId>org.apache.pulsar</groupId><artifactId>pulsar-client</artifactId><version>4.0.8</version><scope>test</scope></dependency>
    <dependency><groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId><version>5.11.4</version><scope>test</scope></dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
      <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version></plugin>
      <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.2</version></plugin>
    </plugins>
  </build>
</project>
